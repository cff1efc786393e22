import { limits } from "../../../protocol/limits.ts";
import { excerpt, invalid, SqlError } from "../../error.ts";
import { type Call, type Expression, type Literal, type Reference, subexpressionsOf } from "../../parse/expression.ts";
import { expressionsOf, type Statement } from "../../parse/statement.ts";
import { getColumn, setColumn } from "../plan.ts";
import { type ColumnResolver, windowStart } from "./column-resolver.ts";
import type { Column, Lag, Shape } from "./plan.ts";

/* LAG is worked out before anything else: each input row gains a hidden column for each LAG that the query reads. */

export const isLag = (part: Expression): part is Call =>
  part.kind === "call" && (part.name === "LAG" || part.name === "LAG OVER");

export function lagsIn(statement: Statement): Call[] {
  return expressionsOf(statement).flatMap(subexpressionsOf).filter(isLag);
}

/** The slot of the hidden column. */
export function resolveLag({ operands, offset }: Call, names: ColumnResolver): Expression {
  const [written, count] = operands as [Reference, Literal?];
  const rows = (count?.value ?? 1) as number;
  if (rows > limits.lagRowsMax)
    throw new SqlError("sql_limit", `LAG looks at most ${limits.lagRowsMax} rows back.`, count!.offset);
  return names.slot(names.lagged(names.require(written), rows), { name: `LAG(${written.name})`, offset });
}

/** Refuses a LAG whose earlier rows would not be well defined. `names` has the terms of the statement's FROM. */
export function checkLags(statement: Statement, input: Shape, names: ColumnResolver): void {
  const { from, joins } = statement;
  const lags = lagsIn(statement);
  if (lags.length === 0) return;
  if (joins.length > 0) throw lagOfSeveral("a join", lags[0]!);
  if (input.lacksKeys || input.repeatsKeys) {
    const advice = input.lacksKeys
      ? "Have it select every key that it groups by."
      : "Give each SELECT of its UNION ALL a constant column of its own, such as 'east' AS side.";
    const message = `LAG follows each group from window to window, but nothing tells the rows of ${from.name} apart. ${advice}`;
    throw invalid(message, lags[0]!.offset);
  }
  for (const lag of lags) if (lag.name === "LAG OVER") checkOver(lag, statement, input, names);
}

export function lagOfSeveral(form: string, { offset }: Call): SqlError {
  const message = `LAG reads the earlier rows of one query, so it cannot stand in ${form}. Make that a query and use LAG over it, or use LAG in a query of its own first.`;
  return new SqlError("sql_unsupported", message, offset);
}

/** OVER is taken only where it means what LAG does without it. */
function checkOver(
  { operands, offset }: Call,
  statement: Statement,
  { keys, columns }: Shape,
  names: ColumnResolver,
): void {
  const columnOf = (part: Expression) => (part.kind === "reference" ? names.require(part) : undefined);
  const isKey = (column: Column | undefined) => column !== undefined && column.term === 0 && keys.includes(column.name);
  const isTime = (column: Column | undefined) =>
    column === windowStart || columns.some(({ name, isStart }) => isStart && name === column?.name);
  const [order, ...partition] = operands.slice(2).map(columnOf);
  if (!isTime(order))
    throw unsupported("LAG goes by the order of the windows. Write ORDER BY time, or leave OVER out.", offset);
  if (!partition.every(isKey) || new Set(partition).size !== keys.length) {
    const written = keys.length > 0 ? `PARTITION BY ${excerpt(keys.join(", "))} ` : "";
    const message = `LAG follows the groups of ${statement.from.name}. Write OVER (${written}ORDER BY time), or leave OVER out.`;
    throw unsupported(message, offset);
  }
  // Standard SQL has no LAG in WHERE, so a WHERE that has one cannot be meant to come first.
  const tested = statement.where ? subexpressionsOf(statement.where) : [];
  const dropsRows = (part: Expression) => {
    const column = columnOf(part);
    return column !== undefined && !isTime(column) && !isKey(column);
  };
  if (!tested.some(isLag) && tested.some(dropsRows)) {
    const message =
      "LAG also sees the rows that WHERE drops, which with OVER it would not. Leave OVER out if that is what you want. " +
      "If not, filter in a query of its own, and use LAG over that.";
    throw unsupported(message, offset);
  }
}

const unsupported = (message: string, offset: number) => new SqlError("sql_unsupported", message, offset);

/** Undefined unless some of the columns that are `read` are lagged. */
export function planLag(read: readonly Column[], { keys }: Shape): Lag | undefined {
  const lagged = read.flatMap(({ name, lag }) => (lag ? [{ name, ...lag }] : []));
  if (lagged.length === 0) return undefined;
  const columns = [...new Set(lagged.filter(({ of }) => of !== windowStart).map(({ of }) => of.name))];
  return {
    keys,
    columns,
    depth: Math.max(...lagged.map(({ rows }) => rows)),
    groupOf: (row) => JSON.stringify(keys.map((key) => getColumn(row, key))),
    valuesOf: (row) => columns.map((column) => getColumn(row, column)),
    give(row, rank, start, values) {
      for (const { name, of, rows } of lagged)
        if (rows === rank) setColumn(row, name, of === windowStart ? start : values[columns.indexOf(of.name)]!);
    },
  };
}
