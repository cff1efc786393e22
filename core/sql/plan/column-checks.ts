import { limits } from "../../protocol/limits.ts";
import { excerpt, SqlError } from "../error.ts";
import type { Statement } from "../parse/statement.ts";

export function checkColumns(statement: Statement): void {
  checkColumnCounts(statement);
  const names = new Set<string>();
  for (const { name, offset } of statement.items) {
    if (names.has(name)) {
      throw new SqlError("sql_invalid", `Two columns are called "${excerpt(name)}". Rename one with AS.`, offset);
    }
    names.add(name);
  }
}

export function checkColumnCounts({ items, groupBy, orderBy }: Statement): void {
  const lists = { SELECT: items, "GROUP BY": groupBy, "ORDER BY": orderBy.map(({ expression }) => expression) };
  for (const [clause, list] of Object.entries(lists)) {
    const excess = list[limits.columnsPerQueryMax];
    if (excess)
      throw new SqlError("sql_limit", `${clause} takes at most ${limits.columnsPerQueryMax} columns.`, excess.offset);
  }
}

/** For a query with a WINDOW. */
export function refuseStars({ stars: [star] }: Statement): void {
  if (!star) return;
  const message = "A query with a WINDOW cannot select *. List group keys and aggregates, such as COUNT(*).";
  throw new SqlError("sql_invalid", message, star.offset);
}
