import { excerpt, SqlError } from "./error.ts";
import { evaluator } from "./evaluate.ts";
import { type Expression, indexOfName } from "./expression.ts";
import { substitute } from "./nodes.ts";
import type { AggregatePlan, Row } from "./plan.ts";
import { Slots } from "./slots.ts";

/** A condition reads an output column by its name, or by repeating its expression: `AVG(temp) > 5`. */
export function planRowFilter(condition: Expression, { columns, outputs }: AggregatePlan): (row: Row) => boolean {
  const slots = new Slots();
  for (const { type, written } of outputs) slots.add(type, written);

  const bound = substitute(condition, (part) => {
    const index = part.kind === "reference" ? indexOfName(columns, part.name) : -1;
    const slot = index < 0 ? slots.find(part) : slots.at(index, part.offset);
    if (slot || (part.kind !== "reference" && part.kind !== "aggregate")) return slot;
    const missing = part.kind === "reference" ? `column "${excerpt(part.name)}"` : `such ${part.aggregate.name} column`;
    const message = `The query has no ${missing}. Its columns are: ${columns.map(excerpt).join(", ")}.`;
    throw new SqlError("sql_unknown_column", message, part.offset);
  });

  const evaluate = evaluator(bound);
  // A row made by an earlier version of the query may lack a column.
  return (row) =>
    evaluate({ at: (slot) => (Object.hasOwn(row, columns[slot]!) ? row[columns[slot]!] : null) }) === true;
}
