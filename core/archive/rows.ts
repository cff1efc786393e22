import type { Batch } from "../batch/batch.ts";
import { selectRows } from "../batch/select.ts";
import { allRows } from "../multicast/shares.ts";
import { Verdict } from "../protocol/messages/messages.ts";

/** Some readings: the rows of a batch. */
export interface Rows {
  batch: Batch;
  rows: Uint16Array;
}

export const wholeBatch = (batch: Batch): Rows => ({ batch, rows: allRows(batch.count) });

/** A batch of just these rows, of which there must be one. */
export function bytesOfRows({ batch, rows }: Rows): Uint8Array {
  return rows.length === batch.count ? batch.bytes : selectRows(batch, rows);
}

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

/** The accepted rows in [from, to). With `late`, also the late rows, which only subscribers get. */
export function acceptedRows(verdicts: Uint8Array, { from = 0, to = verdicts.length, late = false } = {}): Uint16Array {
  const rows = new Uint16Array(Math.max(0, to - from));
  let count = 0;
  for (let row = from; row < to; row++) {
    if (verdicts[row] === Verdict.accepted || (late && verdicts[row] === Verdict.late)) rows[count++] = row;
  }
  return rows.subarray(0, count);
}
