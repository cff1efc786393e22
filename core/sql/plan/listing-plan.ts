import type { Batch } from "../../batch/batch.ts";
import { isBuiltIn, type Value } from "../../protocol/data/reading.ts";
import { CostEstimator } from "../cost.ts";
import { invalid } from "../error.ts";
import { Scope } from "../evaluate/cursor.ts";
import { finite } from "../evaluate/operations/operation.ts";
import { type Expression, subexpressionsOf } from "../parse/expression.ts";
import { reference } from "../parse/nodes.ts";
import { whereClauseOf } from "../parse/parse.ts";
import { refuseAggregates } from "../parse/resolve-call.ts";
import type { Ordering, Statement } from "../parse/statement.ts";
import { planFilter } from "./filter-plan.ts";
import { selectedIndex } from "./grouping.ts";
import type { FilterPlan } from "./plan.ts";
import { warningsFor } from "./warnings.ts";

/** Picks stored readings, and may order them and keep the first few. */
export interface ListingPlan extends FilterPlan {
  /** The text of WHERE's condition. */
  readonly condition: string | undefined;
  /** `source`, `time` and the selected names. A star adds each reading's own. */
  readonly columns: readonly string[];
  /** The fields that SELECT and ORDER BY read. Undefined if it selects them all. */
  readonly fields: string[] | undefined;
  readonly orderBy: readonly Ordering[];
  readonly limit: number | undefined;
  /** Gives a row's value for each of `orderBy`. */
  sortKeys(batch: Batch): (row: number) => Value[];
  /** The rows that `orderBy` and `limit` pick go out in the opposite order. */
  readonly reversed: boolean;
  /** Set if only the first reading for each key counts. It is picked before `orderBy` and `limit` apply. */
  readonly firstPer: Partitioning | undefined;
}

export interface Partitioning {
  readonly orderBy: readonly Ordering[];
  /** Gives a row's key, and its value for each of this `orderBy`. */
  placesIn(batch: Batch): (row: number) => { key: Value[]; rank: Value[] };
}

export function planListing(sql: string, statement: Statement): Omit<ListingPlan, "from" | "fromLine" | "fromColumn"> {
  const { items, stars, where, limit, firstPer } = statement;
  const filter = planFilter({ ...statement, clauses: [] });
  const resolved = (orderings: readonly Ordering[]) =>
    orderings.map((each) => ({ ...each, expression: sortedBy(each.expression, statement) }));
  const orderBy = resolved(orderingOf(statement));
  const ranking = !firstPer
    ? []
    : firstPer.orderBy.length > 0
      ? resolved(firstPer.orderBy)
      : resolved(statement.orderBy);
  const partition = firstPer?.keys.map((key) => sortedBy(key, statement)) ?? [];
  const [sorted, ranked] = [orderBy, ranking].map((each) => each.map(({ expression }) => expression));
  const keys = [...sorted!, ...ranked!, ...partition];
  for (const key of keys) refuseAggregates(key, "to pick among readings");
  const values = [...items.map(({ expression }) => expression), ...keys];
  const names = values.flatMap(subexpressionsOf).flatMap((part) => (part.kind === "reference" ? [part.name] : []));
  const scope = new Scope();
  const readerOf = (expressions: readonly Expression[]) => {
    const formulas = expressions.map((expression) => scope.formula(expression));
    return (batch: Batch) => {
      const cursor = scope.open(batch);
      return (row: number) => formulas.map((formula) => finite(cursor.value(formula, row)) as Value);
    };
  };
  const [keysIn, ranksIn] = [readerOf(partition), readerOf(ranked!)];

  return {
    ...filter,
    cost: {
      ...filter.cost,
      fold: new CostEstimator().expressions("ORDER BY", keys).steps(firstPer?.form ?? "", firstPer ? 60 : 0).cost,
    },
    warnings: (fields) => warningsFor({ values, conditions: { WHERE: where } }, fields),
    condition: whereClauseOf(sql, statement).condition,
    columns: ["source", "time", ...items.map(({ name }) => name).filter((name) => !isBuiltIn(name))],
    fields: stars.length > 0 ? undefined : [...new Set(names)].filter((name) => !isBuiltIn(name)),
    orderBy,
    limit,
    sortKeys: readerOf(sorted!),
    reversed: statement.lastOffset !== undefined,
    firstPer: firstPer && {
      orderBy: ranking,
      placesIn(batch) {
        const [keyOf, rankOf] = [keysIn(batch), ranksIn(batch)];
        return (row) => ({ key: keyOf(row), rank: rankOf(row) });
      },
    },
  };
}

/** The last rows in some order are the first in the opposite one. */
function orderingOf({ orderBy, lastOffset }: Statement): Ordering[] {
  if (lastOffset === undefined) return orderBy;
  const byTime = { expression: reference("time", lastOffset), descending: false, nullsFirst: false };
  return (orderBy.length > 0 ? orderBy : [byTime]).map(({ expression, descending, nullsFirst }) => ({
    expression,
    descending: !descending,
    nullsFirst: !nullsFirst,
  }));
}

/** A bare name or a position means a selected column. Anything else is read from the reading. */
function sortedBy(written: Expression, { items, stars }: Statement): Expression {
  if (written.kind === "literal" && stars.length > 0)
    throw invalid("Readings differ in their fields, so beside * a column has no position. Name it.", written.offset);
  return items[selectedIndex(written, items, "ORDER BY")]?.expression ?? written;
}
