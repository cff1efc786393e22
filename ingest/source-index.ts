import type { Batch } from "../core/batch/batch.ts";
import type { Rejection } from "../core/protocol/data/sources.ts";
import type { Region } from "../core/protocol/regions.ts";
import { bucketOf, slotOf } from "../core/tree/slots.ts";

/** The distinct sources of a batch. Each is hashed once, however many rows it has. */
export interface SourceIndex {
  sources: { id: string; bucket: number; rows: number }[];
  /** For each row, the index of its source. */
  sourceOfRow: Uint16Array;
}

const indexes = new WeakMap<Batch, SourceIndex>();

export function sourceIndexOf(batch: Batch): SourceIndex {
  let index = indexes.get(batch);
  if (index) return index;
  index = { sources: [], sourceOfRow: new Uint16Array(batch.count) };
  const numberOfCode = new Uint16Array(batch.textCount + 1);
  for (let row = 0; row < batch.count; row++) {
    const code = batch.sources[row]!;
    if (numberOfCode[code] === 0) {
      const id = batch.text(code);
      numberOfCode[code] = index.sources.push({ id, bucket: bucketOf(id), rows: 0 });
    }
    const number = numberOfCode[code]! - 1;
    index.sourceOfRow[row] = number;
    index.sources[number]!.rows++;
  }
  indexes.set(batch, index);
  return index;
}

/** Counts a request's readings by slot. Rejections with no known source count under the source "". */
export function readingsBySlot(region: Region, batch: Batch | null, rejections: Rejection[]): Map<number, number> {
  const firstSlot = slotOf(region, 0);
  const readings = new Map<number, number>();
  const add = (bucket: number, count: number) =>
    readings.set(firstSlot + bucket, (readings.get(firstSlot + bucket) ?? 0) + count);
  for (const { bucket, rows } of batch ? sourceIndexOf(batch).sources : []) add(bucket, rows);
  for (const { source, count } of rejections) add(bucketOf(source ?? ""), count);
  return readings;
}
