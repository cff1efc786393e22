import { readDirectory } from "../../cluster/directory/client.ts";
import { Failure, tooExpensive } from "../../cluster/errors.ts";
import { askRendezvous } from "../../cluster/failure-detection/failover-client.ts";
import { nameRegister } from "../../cluster/registers/client.ts";
import { groupsMaxOf } from "../../core/folds/query-set.ts";
import type { Tally } from "../../core/protocol/data/parcel.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { tuningOf } from "../../core/protocol/metadata/settings.ts";
import { hostIn } from "../../core/protocol/names.ts";
import type { Host, Region } from "../../core/protocol/regions.ts";
import { type Compiled, compile } from "../../core/sql/compile.ts";
import type { AggregatePlan, Plan } from "../../core/sql/plan/plan.ts";
import { Cache } from "../../runtime/cache/cache.ts";
import type { Caller } from "../../runtime/port.ts";
import { createStream, directoryOf, newDirectory } from "../streams/streams.ts";

export function sqlFailure({ code, message, line, column }: Compiled<never> & { ok: false }): Failure {
  return new Failure(400, code, message, { line, column });
}

export function orFailure<Value>(compiled: Compiled<Value>): Value {
  if (!compiled.ok) throw sqlFailure(compiled);
  return compiled.value;
}

/** `refusal` is why some work is past its budget, if it is. */
export function requireAffordable(refusal: string | undefined): void {
  if (refusal !== undefined) throw tooExpensive(refusal);
}

/** A subscription has its own SQL compiled several times, and that of all its stream's queries. */
const plans = new Cache<Plan>();
const planBytesPerCharacter = 200;

export function planOf(sql: string): Plan {
  const known = plans.get(sql);
  if (known) return known;
  const plan = orFailure(compile(sql));
  plans.set(sql, plan, sql.length * planBytesPerCharacter);
  return plan;
}

/** For the SQL of a query that a stream has, or has been found fit for. */
export const installedPlanOf = ({ sql }: { sql: string }) => planOf(sql) as AggregatePlan;

/** The stream that a plan reads. Naming one creates it as a placeholder, with a warning, since the name may be a slip. */
export async function streamOf(
  caller: Caller,
  { from }: Pick<Plan, "from">,
  region: Region,
): Promise<{ directory: Directory; warnings: string[] }> {
  for (;;) {
    const entry = await nameRegister(caller, from).read();
    const found = await directoryOf(caller, entry);
    if (found)
      return {
        directory: found,
        warnings: entry?.kind === "stream" && entry.placeholder ? [placeholderWarning(from)] : [],
      };
    const directory = await createStream(caller, newDirectory(caller, from, {}, region), { placeholder: true });
    if (directory) return { directory, warnings: [`${creationWarning(from)} ${givesWay}`] };
  }
}

const givesWay = "Until it is used, a query may take its name, and is then read in its place.";

export function creationWarning(stream: string): string {
  return `Stream ${stream} did not exist, and has been created with the default settings.`;
}

export function placeholderWarning(stream: string): string {
  return `Nothing has been sent to stream ${stream}, which exists only because SQL named it. ${givesWay}`;
}

/** The stream's tally, and the host of the rendezvous that gave it. One that is out of reach is replaced first. */
export async function describeRendezvous(caller: Caller, known: Directory): Promise<{ tally: Tally; host: Host }> {
  const { tally } = await askRendezvous(caller, known, "describe", {});
  return { tally, host: hostIn(((await readDirectory(caller, known.incarnation)) ?? known).rendezvous)! };
}

/** What may surprise the author of a plan, given what the stream has taken in. */
export function warningsFor(plan: Plan, directory: Directory, { fields, counts }: Tally): string[] {
  const warnings = counts.accepted > 0 ? plan.warnings(new Map(fields.map(({ name, types }) => [name, types]))) : [];
  if (plan.kind === "filter") return warnings;
  const { maxGroups } = tuningOf(directory.settings);
  const groupsMax = groupsMaxOf(plan, maxGroups);
  if (groupsMax < maxGroups && plan.groupBy.length > 0) {
    warnings.push(
      `This query has so many panes and aggregates that a window keeps ${groupsMax} groups, not ${maxGroups}.`,
    );
  }
  return warnings;
}
