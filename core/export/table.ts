import type { Result } from "../protocol/schemas/replies.ts";
import { getColumn, type Json, type Row } from "../sql/plan/plan.ts";

/** Results as one flat table. Every row has a value for every column. */
export interface Table {
  columns: string[];
  rows: Iterable<Json[]>;
}

type Part = Pick<Result, "rows" | "other"> & Caveats & Partial<Pick<Result, "start" | "end">>;

/**
 * The columns are the window's `bounds`, the query's `current` columns, and any others that rows have. `other` is added
 * if some result has an overflow row, and `complete` and `flags` if some result is incomplete or flagged. `results` is
 * iterated twice, so that they need not all be parsed at once.
 */
export function tableOf(
  current: readonly string[],
  results: () => Iterable<Part>,
  bounds: readonly ("start" | "end")[] = ["start", "end"],
): Table {
  const names = new Set(current);
  let overflowed = false;
  let qualified = false;
  for (const result of results()) {
    // The rows of one result all have the same columns.
    for (const name of Object.keys(result.rows[0] ?? result.other ?? {})) names.add(name);
    overflowed ||= result.other !== undefined;
    qualified ||= hasCaveat(result);
  }
  const marks = [...(overflowed ? ["other" as const] : []), ...(qualified ? (["complete", "flags"] as const) : [])];
  const own: string[] = [...bounds, ...marks];
  const given = [...names];

  function* rows(): Iterable<Json[]> {
    for (const result of results()) {
      const times = bounds.map((bound) => result[bound]!);
      for (const row of tableRowsOf(result)) {
        const marked = marks.map((mark) => (mark === "other" ? row === result.other : (result[mark] as Json)));
        yield [...times, ...given.map((name) => getColumn(row, name)), ...marked];
      }
    }
  }
  const headings = given.map((name) => (own.includes(name) ? unused(`${name}_`, names) : name));
  return { columns: [...bounds, ...headings, ...marks], rows: rows() };
}

type Caveats = { complete: boolean; flags: readonly string[] };

/** A result's rows, then its `other` row. An incomplete or flagged result with neither gets one empty row. */
export function tableRowsOf(result: Pick<Result, "rows" | "other"> & Caveats): Row[] {
  const rows = result.other ? [...result.rows, result.other] : result.rows;
  return rows.length === 0 && hasCaveat(result) ? [{}] : rows;
}

function hasCaveat({ complete, flags }: Caveats): boolean {
  return !complete || flags.length > 0;
}

/** `name`, with underscores added until it is not taken. */
export function unused(name: string, taken: ReadonlySet<string>): string {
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
