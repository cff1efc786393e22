import { append } from "../../../core/lists.ts";
import type { Result } from "../../../core/protocol/schemas/replies.ts";
import { parseQuery } from "../../../core/sql/parse/parse.ts";
import { orderingAcross } from "../../../core/sql/plan/across-windows.ts";
import type { Row } from "../../../core/sql/plan/plan.ts";
import type { Answer } from "./answer.ts";

/**
 * Applies the ORDER BY and LIMIT of SQL that groups by a bucket of time. Results cannot show an order that mixes their
 * rows, so such an answer becomes rows. `sql` must be what gave the answer.
 */
export function orderedAcrossWindows(sql: string, answer: Answer): Answer {
  if (!("results" in answer)) return answer;
  const ordering = orderingAcross(parseQuery(sql).at(-1)!);
  if (!ordering) return answer;
  const { results: texts, ...rest } = answer;
  const results = texts.map((json): Result => JSON.parse(json));
  const entries = results.flatMap((result) => {
    const start = Date.parse(result.start);
    return result.rows.map((row) => ({ result, start, row: row as Row }));
  });
  const kept = ordering.arrange(entries, answer.columns);
  if (!ordering.byWindow) {
    const flags = [...new Set(results.flatMap((result) => result.flags))];
    return { ...rest, rows: kept.map(({ row }) => row), flags };
  }
  const rowsByResult = new Map<Result, Row[]>();
  for (const { result, row } of kept) append(rowsByResult, result, row);
  return { ...rest, results: Array.from(rowsByResult, ([result, rows]) => JSON.stringify({ ...result, rows })) };
}
