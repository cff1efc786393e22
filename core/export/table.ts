import type { Result } from "../protocol/result.ts";
import { getColumn, type Json } from "../sql/plan.ts";

/** Results as one flat table. Every row has a value for every column. */
export interface Table {
  columns: string[];
  rows: Iterable<Json[]>;
}

/**
 * `start` and `end`, the `current` columns of the query, any that only its earlier versions had, and `other` if some
 * row stands for the groups past the limit. `results` is gone through twice, so that it need never be held parsed.
 */
export function tableOf(current: readonly string[], results: () => Iterable<Result>): Table {
  const names = new Set(current);
  let overflowed = false;
  for (const { rows, other } of results()) {
    // The rows of one result all have the same columns.
    for (const name of Object.keys(rows[0] ?? other ?? {})) names.add(name);
    overflowed ||= other !== undefined;
  }
  const marks = overflowed ? ["other"] : [];
  const own = ["start", "end", ...marks];
  const given = [...names];

  function* rows(): Iterable<Json[]> {
    for (const { start, end, rows, other } of results()) {
      for (const row of other ? [...rows, other] : rows)
        yield [start, end, ...given.map((name) => getColumn(row, name)), ...marks.map(() => row === other)];
    }
  }
  const headings = given.map((name) => (own.includes(name) ? unused(`${name}_`, names) : name));
  return { columns: ["start", "end", ...headings, ...marks], rows: rows() };
}

function unused(name: string, taken: ReadonlySet<string>): string {
  return taken.has(name) ? unused(`${name}_`, taken) : name;
}

/** A JSON array of objects, in pieces. Written by hand, since an object would put a column called `1` first. */
export function* jsonPieces({ columns, rows }: Table): Iterable<string> {
  const keys = columns.map((name) => `${JSON.stringify(name)}:`);
  let separator = "";
  yield "[";
  for (const row of rows) {
    yield `${separator}{${row.map((value, index) => keys[index] + JSON.stringify(value)).join(",")}}`;
    separator = ",";
  }
  yield "]";
}
