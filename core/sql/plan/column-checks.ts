import { limits } from "../../protocol/limits.ts";
import { checkCount, excerpt, invalid } from "../error.ts";
import type { Statement } from "../parse/statement.ts";

export function checkColumns(statement: Statement): void {
  checkColumnCounts(statement);
  const names = new Set<string>();
  for (const { name, offset } of statement.items) {
    if (names.has(name)) {
      throw invalid(`Two columns are called "${excerpt(name)}". Rename one with AS.`, offset);
    }
    names.add(name);
  }
}

export function checkColumnCounts({ items, groupBy, orderBy }: Statement): void {
  const lists = { SELECT: items, "GROUP BY": groupBy, "ORDER BY": orderBy.map(({ expression }) => expression) };
  for (const [clause, list] of Object.entries(lists)) {
    checkCount(list, limits.columnsPerQueryMax, `${clause} takes at most ${limits.columnsPerQueryMax} columns.`);
  }
}

/** For a query that aggregates. */
export function refuseStars({ stars: [star], window }: Statement): void {
  if (!star) return;
  const message = `A query ${window ? "with a WINDOW" : "that aggregates"} cannot select *. List group keys and aggregates, such as COUNT(*).`;
  throw invalid(message, star.offset);
}
