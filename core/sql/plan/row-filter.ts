import type { Value } from "../../protocol/data/reading.ts";
import { type Cost, CostEstimator } from "../cost.ts";
import { excerpt, SqlError } from "../error.ts";
import { evaluator } from "../evaluate/evaluate.ts";
import { type Expression, equalityOfSlot, indexOfName } from "../parse/expression.ts";
import { substitute } from "../parse/nodes.ts";
import { type AggregatePlan, getColumn, type Json, type Row } from "./plan.ts";
import { Slots } from "./slots.ts";

type Outputs = Pick<AggregatePlan, "columns" | "outputs">;

/** A plan over a stream, or one over queries. */
export interface Zoned {
  readonly zone?: string | undefined;
  readonly shape?: { readonly zone?: string };
}

/** The zone of a condition on a query's results: the query's own. */
export const zoneOf = (plan: Zoned) => plan.zone ?? plan.shape?.zone;

export type RowFilter = ((row: Row) => boolean) & {
  readonly cost: Cost;
  /** Set if it passes only rows in which that column equals that constant. */
  readonly equality: { column: string; value: Value } | undefined;
};

export function planRowFilter(condition: Expression, plan: Outputs): RowFilter {
  const { columns } = plan;
  const bound = bindToOutputs(condition, plan);
  const evaluate = rowEvaluator(bound, columns);
  const { cost } = new CostEstimator().expressions('its "where"', [bound]);
  return Object.assign((row: Row) => evaluate(row) === true, { cost, equality: equalityIn(bound, columns) });
}

/** Evaluates an expression on result rows. Its slot n reads the column `columns[n]`. */
export function rowEvaluator(bound: Expression, columns: readonly string[]): (row: Row) => Json {
  const evaluate = evaluator(bound);
  return (row) => evaluate({ at: (slot) => getColumn(row, columns[slot]!) });
}

function equalityIn(condition: Expression, columns: readonly string[]): RowFilter["equality"] {
  if (condition.kind === "chain" && condition.operators[0] === "AND")
    return condition.operands.map((operand) => equalityIn(operand, columns)).find(Boolean);
  const equality = equalityOfSlot(condition);
  return equality && { column: columns[equality.slot]!, value: equality.value };
}

/** An expression reads an output column by its name, or by repeating its expression: `AVG(temp) > 5`. */
export function bindToOutputs(expression: Expression, { columns, outputs }: Outputs): Expression {
  const slots = new Slots();
  for (const { type, written } of outputs) slots.add(type, written);

  return substitute(expression, (part) => {
    const index = part.kind === "reference" ? indexOfName(columns, part.name) : -1;
    const slot = index < 0 ? slots.find(part) : slots.at(index, part.offset);
    if (slot || (part.kind !== "reference" && part.kind !== "aggregate")) return slot;
    const missing = part.kind === "reference" ? `column "${excerpt(part.name)}"` : `such ${part.aggregate.name} column`;
    const message = `The query has no ${missing}. Its columns are: ${columns.map(excerpt).join(", ")}.`;
    throw new SqlError("sql_unknown_column", message, part.offset);
  });
}
