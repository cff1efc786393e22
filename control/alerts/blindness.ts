import { askRendezvous } from "../../cluster/failure-detection/failover-client.ts";
import { append } from "../../core/lists.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { Rule } from "../../core/protocol/metadata/alerts.ts";
import { subexpressionsOf } from "../../core/sql/parse/expression.ts";
import { reference } from "../../core/sql/parse/nodes.ts";
import { parseExpression } from "../../core/sql/parse/parse.ts";
import { warningsFor } from "../../core/sql/plan/warnings.ts";
import { fanOut } from "../../runtime/calls.ts";
import type { Caller } from "../../runtime/port.ts";
import { findStream } from "../streams/streams.ts";
import { readLineage } from "./lineage.ts";

/** What a rule reads that its streams have never had, which is how a misspelt name shows. Each is a sentence. */
export async function findUnseen(caller: Caller, rule: Rule): Promise<{ streams: string[]; fields: string[] }> {
  const unseen = { streams: [] as string[], fields: [] as string[] };
  const byStream = [...(await fieldsReadBy(caller, rule))];
  const tallies = await fanOut(byStream, async ([stream]) => {
    const directory = await findStream(caller, stream);
    return directory && (await askRendezvous(caller, directory, "describe", {})).tally;
  });
  for (const [index, [stream, read]] of byStream.entries()) {
    const tally = tallies[index];
    if (!tally || tally.counts.accepted === 0) unseen.streams.push(`Stream ${stream} has had no readings yet.`);
    else if (tally.fields.length < limits.fieldsListedMax) {
      const values = read.flat().map((name) => reference(name, 0));
      const held = new Map(tally.fields.map(({ name, types }) => [name, types]));
      unseen.fields.push(...warningsFor({ values, conditions: {} }, held));
    }
  }
  return unseen;
}

/** By stream. */
async function fieldsReadBy(caller: Caller, rule: Rule): Promise<Map<string, string[][]>> {
  if (rule.kind === "silence") {
    const parts = rule.where === undefined ? [] : subexpressionsOf(parseExpression(rule.where));
    return new Map([[rule.stream.name, [parts.flatMap((part) => (part.kind === "reference" ? part.name : []))]]]);
  }
  const fields = new Map<string, string[][]>();
  for (const origin of (await readLineage(caller, rule)).origins) append(fields, origin.stream, origin.fields);
  return fields;
}
