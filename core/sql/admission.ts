import { type Compiled, catchSqlError } from "./compile.ts";
import { refuseCapitalM } from "./parse/durations.ts";
import { parseQuery } from "./parse/parse.ts";
import { refuseEmptyJoin } from "./plan/derived/empty-join.ts";
import type { DerivedPlan } from "./plan/derived/plan.ts";
import { bindSelect } from "./plan/derived/select.ts";
import { hasAllKeys, shapeOf } from "./plan/derived/shape.ts";
import { branchesOf } from "./plan/derived/union.ts";
import { refuseStraddling } from "./plan/derived/windows.ts";
import { withInputZone } from "./plan/derived/zone.ts";
import type { AggregatePlan } from "./plan/plan.ts";

/* Checks that apply only to new SQL. The compiler allows these mistakes, since stored SQL must keep running. */

/** Refuses `WINDOW 1M`, which compiles as a minute but is mostly meant as a month. */
export function checkDurations(sql: string): Compiled<void> {
  return catchSqlError(sql, () => {
    const durations = parseQuery(sql).flatMap(({ window }) => (window ? [window.length, window.every] : []));
    for (const { text, offset } of durations) refuseCapitalM(text, offset);
  });
}

/**
 * Refuses a join that can never give a row, and a roll-up whose calendar does not fit its input's. `sql` must compile
 * over `inputs`, which are by name.
 */
export function checkJoins(sql: string, inputs: ReadonlyMap<string, AggregatePlan | DerivedPlan>): Compiled<void> {
  const uniqueKeysOf = (name: string) => {
    const plan = inputs.get(name)!;
    return (plan.kind === "aggregate" || plan.groups) && hasAllKeys(plan) ? shapeOf(plan).keys : undefined;
  };
  return catchSqlError(sql, () => {
    const shapeOfInput = ({ name }: { name: string }) => shapeOf(inputs.get(name)!);
    const statements = withInputZone(parseQuery(sql), shapeOfInput);
    for (const statement of statements.length > 1 ? branchesOf(statements) : statements) {
      const shapes = [statement.from, ...statement.joins].map(shapeOfInput);
      refuseStraddling(statement, shapes[0]!);
      if (statement.joins.length > 0) refuseEmptyJoin(bindSelect(statement, shapes), uniqueKeysOf);
    }
  });
}
