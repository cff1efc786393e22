import { Temporal } from "temporal-polyfill";
import type { AlertMessage, Result, Row, StreamDetails } from "../../client/index.ts";
import { tableRowsOf } from "../../core/export/table.ts";
import { table } from "./table.ts";
import { counted } from "./text.ts";

/**
 * Closed windows as one table, with a line for each row. An empty result gets a line if it is incomplete or flagged.
 * Their bounds are shown as the clocks of `zone` show them.
 */
export function historyLines(results: readonly Result[], names: readonly string[], zone = "UTC"): string[] {
  const rows = results.flatMap((result) =>
    tableRowsOf(result).map((row) => {
      const kind = row === result.other ? ["all other groups"] : result.rows.length === 0 ? ["no rows"] : [];
      const note = [...kind, ...caveatsOf(result)].join(", ");
      return [
        localTime(result.start, zone),
        localTime(result.end, zone),
        ...names.map((name) => (Object.hasOwn(row, name) ? row[name]! : null)),
        note,
      ];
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
  const rows = other ? [...result.rows, other] : result.rows;
  if (rows.length === 0) return [heading, ""];
  const names = Object.keys(rows[0]!);
  const cells = rows.map((row) => [...names.map((name) => row[name]!), row === other ? "all other groups" : ""]);
  return [heading, ...table([...names, ""], cells).map((line) => `  ${line}`), ""];
}

/** Readings differ in their fields, so each line has name=value pairs. */
export function readingLine({ time, source, ...fields }: Row): string {
  return `${time}  ${source}  ${pairsOf(fields)}`.trimEnd();
}

export function alertLine(change: AlertMessage): string {
  const { time, state, group, row } = change;
  const marks = marksOf(change).map((mark) => `  (${mark})`);
  return `${time}  ${state.padEnd("resolved".length)}  ${pairsOf({ ...group, ...row })}`.trimEnd() + marks.join("");
}

export function marksOf(change: Omit<AlertMessage, "type" | "alert"> & { muted?: true }): string[] {
  const marks = (["late", "past", "repeat", "muted"] as const).filter((mark) => change[mark]);
  return change.complete === false ? [...marks, "incomplete"] : marks;
}

export function fieldLines(fields: StreamDetails["fields"]): string[] {
  const rows = fields.map(({ name, types }) => [name, types.join(", ")]);
  return rows.length === 0 ? [] : table(["field", "type"], rows);
}

export function pairsOf(row: Row): string {
  return Object.entries(row)
    .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
    .join(" ");
}

/** Still ISO 8601, so it can be given back as a time. */
function localTime(time: string, zone: string): string {
  return zone === "UTC" ? time : Temporal.Instant.from(time).toString({ timeZone: zone });
}

function caveatsOf({ complete, flags }: Result): string[] {
  return complete ? flags : ["incomplete", ...flags];
}
