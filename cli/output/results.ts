import type { Result, Row, StreamDetails } from "../../client/index.ts";
import type { AlertChange } from "../../core/protocol/alerts.ts";
import { table } from "./table.ts";
import { counted } from "./text.ts";

/** Closed windows as one table, a line for each of their rows. */
export function historyLines(results: readonly Result[], names: readonly string[]): string[] {
  const rows = results.flatMap((result) =>
    rowsOf(result).map((row) => {
      const note = row === result.other ? "all other groups" : caveatsOf(result).join(", ");
      return [result.start, result.end, ...names.map((name) => (Object.hasOwn(row, name) ? row[name]! : null)), note];
    }),
  );
  return rows.length === 0 ? [] : table(["start", "end", ...names, ""], rows);
}

/** One window as a heading over its own table. */
export function resultLines(result: Result): string[] {
  const { start, end, closed, revision, readingCount, other } = result;
  const state = !closed ? "open" : revision > 1 ? `revision ${revision}` : "closed";
  const count = readingCount === null ? [] : [counted(readingCount, "reading")];
  const heading = `${start} to ${end}  ${[state, ...count, ...caveatsOf(result)].join(", ")}`;
  const rows = rowsOf(result);
  if (rows.length === 0) return [heading, ""];
  const names = Object.keys(rows[0]!);
  const cells = rows.map((row) => [...names.map((name) => row[name]!), row === other ? "all other groups" : ""]);
  return [heading, ...table([...names, ""], cells).map((line) => `  ${line}`), ""];
}

/** Readings differ in their fields, so each names its own. */
export function readingLine({ time, source, ...fields }: Row): string {
  return `${time}  ${source}  ${pairsOf(fields)}`.trimEnd();
}

export function alertLine({ time, state, group, row }: AlertChange): string {
  return `${time}  ${state.padEnd("resolved".length)}  ${pairsOf({ ...group, ...row })}`.trimEnd();
}

export function fieldLines(fields: StreamDetails["fields"]): string[] {
  const rows = fields.map(({ name, types }) => [name, types.join(", ")]);
  return rows.length === 0 ? [] : table(["field", "type"], rows);
}

function pairsOf(row: Row): string {
  return Object.entries(row)
    .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
    .join(" ");
}

function rowsOf({ rows, other }: Result): Row[] {
  return other ? [...rows, other] : rows;
}

function caveatsOf({ complete, flags }: Result): string[] {
  return complete ? flags : ["incomplete", ...flags];
}
