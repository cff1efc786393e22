import type { Rows } from "../../../core/archive/rows.ts";
import { NO_LANE, NUMBER } from "../../../core/batch/layout.ts";
import type { Cells } from "./format/column.ts";

/**
 * Sorts the numbers of the fields that most batches hold as a dense lane, a whole field at a time. Sorted readings lie
 * far apart in memory, so it is several times faster to read them as they lie and write each to its place.
 */
export class Lanes {
  /** By field, and then by batch: where its lane starts, or -1 if the batch has no such number. */
  readonly starts = new Map<string, Int32Array>();
  readonly #readings: readonly Rows[];

  /** Takes those of `names` that no batch holds as sparse numbers. */
  constructor(readings: readonly Rows[], names: readonly string[]) {
    this.#readings = readings;
    const found = new Map(names.map((name) => [name, [] as number[]]));
    for (const [part, { batch }] of readings.entries()) {
      const { columnNames, columnLanes, columnTypes } = batch.sections;
      for (let column = 0; column < columnNames.length; column++) {
        if ((columnTypes[column]! & NUMBER) === 0) continue;
        const name = batch.text(columnNames[column]!);
        if (columnLanes[column] === NO_LANE) found.delete(name);
        else found.get(name)?.push(part, columnLanes[column]! * batch.count);
      }
    }
    for (const [name, pairs] of found) {
      if (2 * pairs.length < readings.length) continue;
      const starts = new Int32Array(readings.length).fill(-1);
      for (let at = 0; at < pairs.length; at += 2) starts[pairs[at]!] = pairs[at + 1]!;
      this.starts.set(name, starts);
    }
  }

  /** Fills `values` with one field of a file's readings, with NaN for NULL. `places` is as in `SortedFile`. */
  sort(starts: Int32Array, places: Int32Array, values: Float64Array): void {
    let first = 0;
    for (const [part, { batch, rows }] of this.#readings.entries()) {
      scatter(batch.sections.denseNumbers, starts[part]!, rows, places.subarray(first), values);
      first += rows.length;
    }
  }
}

function scatter(
  numbers: Float64Array,
  start: number,
  rows: Uint16Array,
  places: Int32Array,
  into: Float64Array,
): void {
  for (let at = 0; at < rows.length; at++) {
    const place = places[at]!;
    if (place >= 0) into[place] = start < 0 ? Number.NaN : numbers[start + rows[at]!]!;
  }
}

/** Leaves out each NaN, in place. */
export function withoutNulls(values: Float64Array): Cells {
  let count = 0;
  while (count < values.length && !Number.isNaN(values[count])) count++;
  if (count === values.length) return { values, rows: null };
  const rows = new Uint16Array(values.length);
  count = 0;
  for (let row = 0; row < values.length; row++) {
    if (Number.isNaN(values[row])) continue;
    rows[count] = row;
    values[count++] = values[row]!;
  }
  return { values: values.subarray(0, count), rows: rows.subarray(0, count) };
}
