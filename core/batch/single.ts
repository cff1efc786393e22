import type { Value } from "../protocol/data/reading.ts";
import { Batch } from "./batch.ts";
import { BatchBuilder } from "./builder.ts";
import { Cell, Row } from "./row.ts";

export const onlyRow = Uint16Array.of(0);

/** A batch of one reading, for testing a condition on it. It has no identity. */
export function singleReading(source: string, timeMs: number, fields: readonly [name: string, value: Value][]): Batch {
  const row = new Row();
  row.source.write(source);
  row.timeMs = timeMs;
  for (const [name, value] of fields) {
    const cell = new Cell(name);
    cell.set(value);
    row.cells.push(cell);
  }
  const builder = new BatchBuilder();
  builder.add(row);
  return new Batch(builder.finish().bytes);
}
