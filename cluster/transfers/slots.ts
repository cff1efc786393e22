import { bytesOfRows, rowsWhere, sourcesOf, wholeBatch } from "../../core/archive/rows.ts";
import { Batch } from "../../core/batch/batch.ts";
import type { Transfer } from "../../core/protocol/data/transfer.ts";
import { bucketOf, slotOf } from "../../core/tree/slots.ts";

/** The slots that a transfer's records and readings belong to. Some may be listed twice. */
export function slotsIn({ sources = [], readings }: Transfer): number[] {
  const ofReadings = readings
    ? sourcesOf([new Batch(readings.batch)]).map((id) => slotOf(readings.region, bucketOf(id)))
    : [];
  return [...sources.map(({ slot }) => slot), ...ofReadings];
}

/** The records and readings of the slots that are `wanted`. */
export function partOf({ sources, readings }: Transfer, wanted: (slot: number) => boolean): Transfer {
  const part: Transfer = { sources: sources?.filter(({ slot }) => wanted(slot)) };
  if (!readings) return part;
  const batch = new Batch(readings.batch);
  const rows = rowsWhere(wholeBatch(batch).rows, (row) => wanted(slotOf(readings.region, bucketOf(batch.source(row)))));
  return rows.length === 0 ? part : { ...part, readings: { ...readings, batch: bytesOfRows({ batch, rows }) } };
}
