import { Batch } from "../../core/batch/batch.ts";
import { BatchBuilder } from "../../core/batch/builder.ts";
import { Identifier } from "../../core/batch/identity.ts";
import { NULL } from "../../core/batch/layout.ts";
import { Cell, Row } from "../../core/batch/row.ts";
import type { Value } from "../../core/protocol/data/reading.ts";

export interface PlainReading {
  source?: string | undefined;
  /** Unix ms. */
  time?: number | undefined;
  [field: string]: Value | undefined;
}

/** One batch of these readings, however many, with identities by content. `source` defaults to "s" and `time` to 0. */
export function batchOf(readings: readonly PlainReading[]): Batch {
  const builder = new BatchBuilder();
  for (const { source = "s", time = 0, ...fields } of readings) {
    const row = new Row();
    row.source.write(source);
    row.timeMs = time;
    for (const [name, value] of Object.entries(fields)) {
      const cell = new Cell(name);
      cell.set(value ?? null);
      if (cell.type !== NULL) row.cells.push(cell);
    }
    builder.add(row);
  }
  const sections = builder.finish();
  const nanoseconds = sections.times.map((time) => Math.round((time - Math.floor(time)) * 1000) * 1000);
  return new Batch(new Identifier("", true).identify(sections, [...readings.keys()], nanoseconds).bytes);
}

/** A batch's rows as plain objects, without their NULL fields. */
export function readingsOf(batch: Batch): PlainReading[] {
  return Array.from(batch.times, (time, row) => ({
    source: batch.source(row),
    time,
    ...Object.fromEntries(batch.entries(row)),
  }));
}

/** Each row's identity, as 16 hexadecimal digits. */
export function identitiesOf(batch: Batch): string[] {
  const word = (at: number) => batch.identities[at]!.toString(16).padStart(8, "0");
  return Array.from(batch.times, (_time, row) => word(2 * row + 1) + word(2 * row));
}
