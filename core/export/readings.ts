import { compareTexts } from "../aggregates/order.ts";
import type { Rows } from "../archive/rows.ts";
import { type Batch, type FieldType, typeOf } from "../batch/batch.ts";
import { nanosecondsOf } from "../batch/times.ts";
import { getOrCreate } from "../lists.ts";
import type { Value } from "../protocol/data/reading.ts";
import { formatTime } from "../protocol/time.ts";
import { type Row, setColumn } from "../sql/plan/plan.ts";
import { csvLine } from "./csv.ts";

export interface Field {
  name: string;
  types: FieldType[];
}

/** Whether a field was asked for. */
export type Wanted = (name: string) => boolean;

/** `names` match in any letter case. If there is no list, every field is wanted. */
export function wantedOf(names: readonly string[] | undefined): Wanted {
  const lower = names && new Set(names.map((name) => name.toLowerCase()));
  return lower ? (name) => lower.has(name.toLowerCase()) : () => true;
}

/** A reading's time as it was sent: with microseconds or nanoseconds, if it has any. */
function exactTimeOf(batch: Batch, row: number): string {
  const text = formatTime(batch.times[row]!);
  const nanoseconds = nanosecondsOf(batch.sections, row);
  if (nanoseconds === 0) return text;
  return `${text.slice(0, -1)}${String(nanoseconds).padStart(6, "0").replace(/000$/, "")}Z`;
}

/** Its fields go by name, since their order in a batch depends on the other readings there. */
export function readingOf(batch: Batch, row: number, wanted: Wanted): Row {
  const reading: Row = { source: batch.source(row), time: exactTimeOf(batch, row) };
  const entries = batch.entries(row).sort(([left], [right]) => compareTexts(left, right));
  for (const [name, value] of entries) if (wanted(name)) setColumn(reading, name, value);
  return reading;
}

/** The fields of these rows alone, whatever else their batch holds. */
export function fieldsOf({ batch, rows }: Rows): Field[] {
  if (rows.length === batch.count) return batch.fields();
  const found = new Map<string, Set<FieldType>>();
  for (const row of rows)
    for (const [name, value] of batch.entries(row)) getOrCreate(found, name, () => new Set()).add(typeOf(value));
  return Array.from(found, ([name, types]) => ({ name, types: [...types] }));
}

/** Writes readings as lines of text, after a header. */
export interface LineFormat {
  header: string;
  line(batch: Batch, row: number): string;
}

export function ndjsonFormat(wanted: Wanted): LineFormat {
  return { header: "", line: (batch, row) => `${JSON.stringify(readingOf(batch, row, wanted))}\n` };
}

export function csvFormat(fields: readonly string[]): LineFormat {
  const positions = new Map(fields.map((name, index) => [name, 2 + index]));
  return {
    header: csvLine(["source", "time", ...fields]),
    line(batch, row) {
      const cells = new Array<Value>(2 + fields.length).fill(null);
      cells[0] = batch.source(row);
      cells[1] = exactTimeOf(batch, row);
      for (const [name, value] of batch.entries(row)) if (positions.has(name)) cells[positions.get(name)!] = value;
      return csvLine(cells);
    },
  };
}
