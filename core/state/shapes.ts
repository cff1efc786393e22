import type { Batch } from "../batch/batch.ts";
import { NO_LANE, NUMBER } from "../batch/layout.ts";

/**
 * For each row, a hash of which fields it has, comparable between batches. It is one number if every row has every
 * field. Of a source's readings with one shape, only the newest can hold a newest value.
 */
export function shapesOf({ sections, count }: Batch): number | Float64Array {
  const { columnNames, columnLanes, columnTypes, denseNumbers, denseTexts, textBytes, textEnds } = sections;
  const hashes = Array.from(columnNames, (code) => hashOf(textBytes, textEnds[code - 1]!, textEnds[code]!));
  const dense = hashes.reduce((sum, hash, column) => (columnLanes[column] === NO_LANE ? sum : sum + hash), 0);
  let shapes: Float64Array | undefined;
  for (const [column, hash] of hashes.entries()) {
    if (columnLanes[column] === NO_LANE) continue;
    const start = columnLanes[column]! * count;
    const isNumbers = columnTypes[column] === NUMBER;
    const lane = (isNumbers ? denseNumbers : denseTexts).subarray(start, start + count);
    if (!lane.includes(isNumbers ? Number.NaN : 0)) continue;
    shapes ??= new Float64Array(count).fill(dense);
    for (let row = 0; row < count; row++)
      if (isNumbers ? Number.isNaN(lane[row]) : lane[row] === 0) shapes[row]! -= hash;
  }
  const { sparseStarts, sparseColumns } = sections;
  if (sparseStarts.length === 0) return shapes ?? dense;
  shapes ??= new Float64Array(count).fill(dense);
  for (let row = 0; row < count; row++)
    for (let cell = sparseStarts[row]!; cell < sparseStarts[row + 1]!; cell++)
      shapes[row]! += hashes[sparseColumns[cell]!]!;
  return shapes;
}

/** Forty bits, so that the sum for a reading's fields is exact. It is never stored. */
function hashOf(bytes: Uint8Array, start: number, end: number): number {
  let low = 0x811c9dc5 | 0;
  let high = 0x2545f491;
  for (let at = start; at < end; at++) {
    low = Math.imul(low ^ bytes[at]!, 0x01000193);
    high = Math.imul(high ^ bytes[at]!, 0x5bd1e995) ^ (high >>> 15);
  }
  const mixed = Math.imul(low ^ (low >>> 16), 0x85ebca6b);
  return ((mixed ^ (mixed >>> 13)) >>> 0) * 256 + (Math.imul(high, 0xc2b2ae35) >>> 24);
}
