import type { Batch } from "../batch/batch.ts";

/** Some readings: the rows of a batch. */
export interface Rows {
  batch: Batch;
  rows: Uint16Array;
}

export function allRows(batch: Batch): Rows {
  const rows = new Uint16Array(batch.count);
  for (let row = 0; row < rows.length; row++) rows[row] = row;
  return { batch, rows };
}

/** Those of the rows that pass a test. It is several times as fast as a typed array's `filter`. */
export function rowsWhere(rows: Uint16Array, passes: (row: number) => boolean): Uint16Array {
  const passed = new Uint16Array(rows.length);
  let count = 0;
  for (let index = 0; index < rows.length; index++) if (passes(rows[index]!)) passed[count++] = rows[index]!;
  return count === rows.length ? rows : passed.slice(0, count);
}
