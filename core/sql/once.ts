import { dayMs } from "../protocol/time.ts";
import { type Compiled, catchSqlError, parseOverStream, refusePicking } from "./compile.ts";
import { excerpt } from "./error.ts";
import { reference } from "./parse/nodes.ts";
import { parseQuery } from "./parse/parse.ts";
import type { Statement } from "./parse/statement.ts";
import { orderingAcross } from "./plan/across-windows.ts";
import { planAggregate } from "./plan/aggregate-plan.ts";
import { windowStartName } from "./plan/derived/column-resolver.ts";
import { planDerived } from "./plan/derived/derived-plan.ts";
import type { DerivedPlan, Shape } from "./plan/derived/plan.ts";
import { withInputZone } from "./plan/derived/zone.ts";
import { isGrouped } from "./plan/grouping.ts";
import { type ListingPlan, planListing } from "./plan/listing-plan.ts";
import type { AggregatePlan } from "./plan/plan.ts";
import { planWindow } from "./plan/window.ts";
import { unselectedKeys, withImpliedKeys } from "./rewrite/group-keys.ts";

/* Compiles SQL that is asked once. Stored readings have an end, so they can be aggregated and ordered with no WINDOW. */

/** With `whole`, the SQL has no WINDOW, and all its panes make one result. */
export type OncePlan = (AggregatePlan & { whole: boolean }) | ListingPlan;

/** A range is folded by the day, so that a scan can go by slices of time and still ship few panes. */
const daily = { lengthMs: dayMs, everyMs: dayMs, paneMs: dayMs };

/** As `compile`, and also takes aggregates, ORDER BY and LIMIT with no WINDOW. */
export function compileOnce(sql: string): Compiled<OncePlan> {
  return catchSqlError(sql, (): OncePlan => {
    const { statement, origin } = parseOverStream(sql);
    const { window } = statement;
    if (!isGrouped(statement)) return { ...planListing(sql, statement), ...origin };
    refusePicking(statement);
    orderingAcross(statement);
    const plan = planAggregate(
      withImpliedKeys(statement),
      window ? planWindow(window, statement.timeZone?.name) : daily,
    );
    const warnings: OncePlan["warnings"] = (fields) => [...plan.warnings(fields), ...unlabelled(statement)];
    return { ...plan, ...origin, warnings, whole: !window };
  });
}

/** InfluxQL labels each row with its keys, selected or not. Without a bucket of time, nothing shows that SQL is that. */
function unlabelled(statement: Statement): string[] {
  const keys = unselectedKeys(statement);
  const [key] = keys;
  if (statement.window || key?.kind !== "reference" || keys.length < statement.groupBy.length) return [];
  return [`Nothing says which "${excerpt(key.name)}" each row is of. Add it to SELECT.`];
}

export interface OnceDerivedPlan extends DerivedPlan {
  /** Nothing is aggregated, so each row comes from one input window. Its column `windowStartName` says which. */
  readonly lists: boolean;
  /** If it lists in order of time, the rows after which it needs no later window. */
  readonly rowsNeeded: number | undefined;
}

/** As `compileDerived`, for a plan that may be given many input windows at once. */
export function compileDerivedOnce(sql: string, shapes: ReadonlyMap<string, Shape>): Compiled<OnceDerivedPlan> {
  return catchSqlError(sql, () => {
    const statements = withInputZone(parseQuery(sql), ({ name }) => shapes.get(name) ?? {});
    for (const statement of statements) {
      refusePicking(statement);
      orderingAcross(statement);
    }
    if (statements.some(isGrouped)) return { ...planDerived(statements, shapes), lists: false, rowsNeeded: undefined };
    const stamped = statements.map(withWindowStart);
    const last = stamped.at(-1)!;
    const byTime = last.orderBy.length === 0;
    // The rows of a single input are in order already, and keep the order that their query gave them.
    if (byTime && (stamped.length > 1 || last.joins.length > 0))
      last.orderBy = [{ expression: reference(windowStartName, 0), descending: false, nullsFirst: false }];
    return { ...planDerived(stamped, shapes), lists: true, rowsNeeded: byTime ? last.limit : undefined };
  });
}

function withWindowStart(statement: Statement): Statement {
  const item = { expression: reference(windowStartName, 0), name: windowStartName, bare: false, offset: 0 };
  return { ...statement, items: [...statement.items, item] };
}
