import { invalid, SqlError } from "../../error.ts";
import type { Expression } from "../../parse/expression.ts";
import { operation } from "./operation.ts";

/** Operands: a column and, optionally, how many rows back. The planner of derived queries replaces each call. */
export const lag = operation(
  [1, 2],
  "any",
  ([column]) => column!.type,
  (_, [column]) => {
    throw misplacedLag(column!.offset);
  },
);

export function misplacedLag(offset: number): SqlError {
  const message =
    "LAG reads an earlier row of a query, so it works only in a query over a query. Make a query with a WINDOW, and " +
    "name that in FROM. For the steps between readings, use DELTA(x), or INCREASE(x) for a counter.";
  return new SqlError("sql_unsupported", message, offset);
}

export function checkLag([column, count]: readonly Expression[]): void {
  if (column!.kind !== "reference") throw invalid("LAG takes a column's name, as in LAG(total).", column!.offset);
  if (count && !(count.kind === "literal" && Number.isInteger(count.value) && (count.value as number) >= 1))
    throw invalid("The second argument of LAG must be a whole number of rows, 1 or more.", count.offset);
}
