import type { Batch } from "../batch/batch.ts";
import { allRows } from "../multicast/shares.ts";

/** Some readings: the rows of a batch. */
export interface Rows {
  batch: Batch;
  rows: Uint16Array;
}

export const wholeBatch = (batch: Batch): Rows => ({ batch, rows: allRows(batch.count) });

export function sourcesOf(batches: readonly Batch[]): string[] {
  return [...new Set(batches.flatMap((batch) => [...new Set(batch.sources)].map((code) => batch.text(code))))];
}

/** Those of the rows that pass a test. It is several times as fast as a typed array's `filter`. */
export function rowsWhere(rows: Uint16Array, passes: (row: number) => boolean): Uint16Array {
  const passed = new Uint16Array(rows.length);
  let count = 0;
  for (let index = 0; index < rows.length; index++) if (passes(rows[index]!)) passed[count++] = rows[index]!;
  return count === rows.length ? rows : passed.slice(0, count);
}
