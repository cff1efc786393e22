import type { Batch } from "../batch/batch.ts";

/** Some readings: the rows of a batch. */
export interface Rows {
  batch: Batch;
  rows: Uint16Array;
}
