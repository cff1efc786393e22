import type { Json } from "../sql/plan/plan.ts";
import type { Table } from "./table.ts";

/** What a spreadsheet may take for a formula. Some trim spaces first, and some read the full-width signs too. */
const formulaPattern = /^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/;
/** Includes semicolons and tabs, since some spreadsheets split cells at those. */
const quotedPattern = /[",;\t\r\n]|^\s|\s$|^$/;

/** RFC 4180, a line at a time. NULL is an empty cell, empty text is `""`, and a list is its JSON. */
export function* csvPieces({ columns, rows }: Table): Iterable<string> {
  yield csvLine(columns);
  for (const row of rows) yield csvLine(row);
}

export function csvLine(values: readonly Json[]): string {
  return `${values.map(cellOf).join(",")}\r\n`;
}

function cellOf(value: Json): string {
  if (value === null) return "";
  if (typeof value === "number" || typeof value === "boolean") return String(value);
  const given = typeof value === "string" ? value : JSON.stringify(value);
  const text = formulaPattern.test(given) ? `'${given}` : given;
  return quotedPattern.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
