import type { Row, SqlAnswer } from "../../client/index.ts";
import { csvPieces } from "../../core/export/csv.ts";
import { tableOf, tableRowsOf } from "../../core/export/table.ts";
import { getColumn } from "../../core/sql/plan/plan.ts";
import { historyLines } from "./results.ts";
import { table } from "./table.ts";

/** An answer of `/v1/sql` as a table for people. */
export function answerLines(answer: SqlAnswer, names: readonly string[] = columnsOf(answer), zone?: string): string[] {
  if (answer.results) return historyLines(answer.results, names, zone);
  const rows = rowsOf(answer).map((row) => [
    ...names.map((name) => getColumn(row, name)),
    row === answer.other ? "all other groups" : "",
  ]);
  return rows.length === 0 ? [] : table([...names, ""], rows);
}

/** The table that the server's `format=csv` gives. It is made here, so that the command sees `complete` too. */
export function answerCsv(answer: SqlAnswer): Iterable<string> {
  if (rowsOf(answer).length === 0 && !answer.results?.some((result) => tableRowsOf(result).length > 0)) return [];
  const names = columnsOf(answer);
  return csvPieces(answer.results ? tableOf(names, () => answer.results) : tableOf(names, () => [answer], []));
}

/** The values for `--json`: each result, or each row and then `{other}`. */
export function answerValues(answer: SqlAnswer): unknown[] {
  return answer.results ?? [...answer.rows, ...(answer.other ? [{ other: answer.other }] : [])];
}

/** All its rows, with those of the groups past `maxGroups`. */
export function rowsOf(answer: SqlAnswer): Row[] {
  return (answer.results ?? [answer]).flatMap(({ rows, other }) => (other ? [...rows, other] : rows));
}

/** The server's warnings, and the flags of an answer that has no results to show them on. */
export function warningsOf(answer: SqlAnswer): string[] {
  const flags = answer.results ? [] : answer.flags;
  return [...answer.warnings, ...flags.map((flag) => `The answer has the flag ${flag}.`)];
}

/** Readings may differ in their fields. */
function columnsOf(answer: SqlAnswer): string[] {
  return [...new Set(rowsOf(answer).flatMap(Object.keys))];
}
