import { limits } from "../protocol/limits.ts";
import { planAggregate } from "./aggregate-plan.ts";
import { refuseAggregates } from "./calls.ts";
import { excerpt, locate, SqlError } from "./error.ts";
import { planFilter } from "./filter-plan.ts";
import { parseExpression, parseStatement } from "./parse.ts";
import type { AggregatePlan, Plan, Row } from "./plan.ts";
import { planRowFilter } from "./row-filter.ts";
import type { Statement } from "./statement.ts";
import { planWindow } from "./window.ts";

export type Compiled<T> =
  { ok: true; value: T } | { ok: false; code: string; message: string; line: number; column: number };

/** Any text gives a plan or a refusal. A plan keeps nothing between calls, so any number of users may share it. */
export function compile(sql: string): Compiled<Plan> {
  return attempt(sql, () => {
    const statement = parseStatement(sql);
    checkColumns(statement);
    refuseAggregates(statement.where, "in WHERE, which sees one reading at a time. Use HAVING");
    const { from, window } = statement;
    const plan = window ? planAggregate(statement, planWindow(window.length, window.every)) : planFilter(statement);
    const { line, column } = locate(sql, from.offset);
    return { ...plan, from: from.name, fromLine: line, fromColumn: column };
  });
}

/** A condition over the output columns of `plan`. A row passes if it is TRUE. */
export function compileRowFilter(where: string, plan: AggregatePlan): Compiled<(row: Row) => boolean> {
  return attempt(where, () => planRowFilter(parseExpression(where), plan));
}

export function attempt<T>(text: string, build: () => T): Compiled<T> {
  try {
    return { ok: true, value: build() };
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
    return { ok: false, code: error.code, message: error.message, ...locate(text, error.offset) };
  }
}

function checkColumns({ items, groupBy, orderBy }: Statement): void {
  const lists = { SELECT: items, "GROUP BY": groupBy, "ORDER BY": orderBy.map(({ expression }) => expression) };
  for (const [clause, list] of Object.entries(lists)) {
    const excess = list[limits.columnsPerQueryMax];
    if (excess)
      throw new SqlError("sql_limit", `${clause} takes at most ${limits.columnsPerQueryMax} columns.`, excess.offset);
  }
  const names = new Set<string>();
  for (const { name, offset } of items) {
    if (names.has(name)) {
      throw new SqlError("sql_invalid", `Two columns are called "${excerpt(name)}". Rename one with AS.`, offset);
    }
    names.add(name);
  }
}
