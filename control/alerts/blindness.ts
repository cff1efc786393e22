import { succeeds } from "../../cluster/errors.ts";
import type { Tally } from "../../core/protocol/data/parcel.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { FieldsRead } from "../../core/protocol/metadata/alerts.ts";
import type { AlertStatus } from "../../core/protocol/schemas/replies.ts";
import { reference } from "../../core/sql/parse/nodes.ts";
import { warningsFor } from "../../core/sql/plan/warnings.ts";
import { fanOut } from "../../runtime/calls.ts";
import { type Caller, promptDeadlineMs } from "../../runtime/port.ts";
import { withTimeBudget } from "../../runtime/time-budget.ts";
import { findStream } from "../streams/streams.ts";

/*
 * A misspelt name looks to an alert like a value that is never there. Only the stream's tally can tell the two apart.
 */

/** By the stream's name. */
type Tallies = ReadonlyMap<string, Tally>;

/** Leaves out a stream that does not answer promptly, so that its outage does not hide the alert's state. */
export async function talliesOf(caller: Caller, reads: FieldsRead[]): Promise<Tallies> {
  const prompt = withTimeBudget(caller, promptDeadlineMs);
  const tallies = new Map<string, Tally>();
  await fanOut([...new Set(reads.map(({ stream }) => stream))], (stream) =>
    succeeds(async () => {
      const directory = await findStream(prompt, stream);
      const reply = directory && (await prompt.call("rendezvous", directory.rendezvous, "describe", {}));
      if (reply?.ok) tallies.set(stream, reply.tally);
    }),
  );
  return tallies;
}

/** A sentence for each field that its stream has never had, though it has had readings. */
export function unseenFields(reads: FieldsRead[], tallies: Tallies): string[] {
  const sentences = reads.flatMap(({ stream, fields }) => {
    const tally = tallies.get(stream);
    if (!tally || tally.counts.accepted === 0 || tally.fields.length >= limits.fieldsListedMax) return [];
    const values = fields.map((name) => reference(name, 0));
    return warningsFor({ values, conditions: {} }, new Map(tally.fields.map(({ name, types }) => [name, types])));
  });
  return [...new Set(sentences)];
}

/** An operator's status, with the reasons for `blind` that its streams' tallies add. */
export function withUnseen({ reads, ...status }: AlertStatus & { reads: FieldsRead[] }, tallies: Tallies): AlertStatus {
  const unused = new Set(reads.flatMap(({ stream }) => (tallies.get(stream)?.counts.accepted === 0 ? stream : [])));
  const ofStreams = Array.from(unused, (stream) => `Stream ${stream} has had no readings yet.`);
  return { ...status, blind: [...ofStreams, ...unseenFields(reads, tallies), ...status.blind] };
}
