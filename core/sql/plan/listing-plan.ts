import type { Batch } from "../../batch/batch.ts";
import { isBuiltIn, type Value } from "../../protocol/data/reading.ts";
import { CostEstimator } from "../cost.ts";
import { invalid } from "../error.ts";
import { Scope } from "../evaluate/cursor.ts";
import { finite } from "../evaluate/operations/operation.ts";
import { type Expression, subexpressionsOf } from "../parse/expression.ts";
import { whereClauseOf } from "../parse/parse.ts";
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
}

export function planListing(sql: string, statement: Statement): Omit<ListingPlan, "from" | "fromLine" | "fromColumn"> {
  const { items, stars, where, limit } = statement;
  const filter = planFilter({ ...statement, clauses: [] });
  const orderBy = statement.orderBy.map((each) => ({ ...each, expression: sortedBy(each.expression, statement) }));
  const keys = orderBy.map(({ expression }) => expression);
  const values = [...items.map(({ expression }) => expression), ...keys];
  const names = values.flatMap(subexpressionsOf).flatMap((part) => (part.kind === "reference" ? [part.name] : []));
  const scope = new Scope();
  const formulas = keys.map((key) => scope.formula(key));

  return {
    ...filter,
    cost: { ...filter.cost, fold: new CostEstimator().expressions("ORDER BY", keys).cost },
    warnings: (fields) => warningsFor({ values, conditions: { WHERE: where } }, fields),
    condition: whereClauseOf(sql, statement).condition,
    columns: ["source", "time", ...items.map(({ name }) => name).filter((name) => !isBuiltIn(name))],
    fields: stars.length > 0 ? undefined : [...new Set(names)].filter((name) => !isBuiltIn(name)),
    orderBy,
    limit,
    sortKeys(batch) {
      const cursor = scope.open(batch);
      return (row) => formulas.map((formula) => finite(cursor.value(formula, row)) as Value);
    },
  };
}

/** A bare name or a position means a selected column. Anything else is read from the reading. */
function sortedBy(written: Expression, { items, stars }: Statement): Expression {
  if (written.kind === "literal" && stars.length > 0)
    throw invalid("Readings differ in their fields, so beside * a column has no position. Name it.", written.offset);
  return items[selectedIndex(written, items, "ORDER BY")]?.expression ?? written;
}
