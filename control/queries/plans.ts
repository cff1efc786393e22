import { readDirectory } from "../../cluster/directory/client.ts";
import { Failure, tooExpensive } from "../../cluster/errors.ts";
import { askRendezvous } from "../../cluster/failure-detection/failover-client.ts";
import { groupsMaxOf, resultPlanOf } from "../../core/folds/query-set.ts";
import type { Tally } from "../../core/protocol/data/parcel.ts";
import type { Directory, QueryEntry } from "../../core/protocol/metadata/directory.ts";
import { tuningOf } from "../../core/protocol/metadata/settings.ts";
import { hostIn } from "../../core/protocol/names.ts";
import type { Host } from "../../core/protocol/regions.ts";
import { type Compiled, compile } from "../../core/sql/compile.ts";
import { type Defaults, statedIn, withDefaults } from "../../core/sql/defaults.ts";
import { shapeOf } from "../../core/sql/plan/derived/shape.ts";
import type { AggregatePlan, Plan } from "../../core/sql/plan/plan.ts";
import { Cache } from "../../runtime/cache/cache.ts";
import type { Caller } from "../../runtime/port.ts";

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

/** Cached, because one subscription compiles its own SQL several times, and that of all its stream's queries. */
const plans = new Cache<Plan>();
const planBytesPerCharacter = 200;

export function planOf(sql: string): Plan {
  const known = plans.get(sql);
  if (known) return known;
  const plan = orFailure(compile(sql));
  plans.set(sql, plan, sql.length * planBytesPerCharacter);
  return plan;
}

/** The SQL that runs for a user's text over a stream with those defaults, and that text if it differs. */
export function textsOf(text: string, defaults: Defaults): { sql: string; written: string | undefined } {
  const sql = orFailure(withDefaults(text, defaults));
  return { sql, written: sql === text ? undefined : text };
}

/** A query's SQL as its author wrote it. */
export const textOf = ({ sql, written = sql }: { sql: string; written?: string | undefined }) => written;

export const clausesOf = (sql: string) => orFailure(statedIn(sql));

/** The zone of a query's windows and time functions. */
export function zoneOf(entry: QueryEntry): string {
  return shapeOf(resultPlanOf(entry)).zone ?? "UTC";
}

/** For SQL that is already known to be an aggregate over a stream. */
export const installedPlanOf = ({ sql }: { sql: string }) => planOf(sql) as AggregatePlan;

/** The stream's tally, and the host of its rendezvous. An unreachable rendezvous is failed over first. */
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
