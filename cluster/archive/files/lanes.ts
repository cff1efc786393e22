import type { Rows } from "../../../core/archive/rows.ts";
import { NO_LANE, NUMBER } from "../../../core/batch/layout.ts";
import type { Cells } from "./format/column.ts";

/**
 * Picks the numbers of the fields that most batches hold as a dense lane. Sorted readings lie far apart in memory, and
 * a short loop over one field lets the processor fetch many at once, which is several times faster than going by rows.
 */
export class Lanes {
  /** By field, and then by batch: where its lane starts, or -1 if the batch has no such number. */
  readonly starts = new Map<string, Int32Array>();
  readonly #numbers: Float64Array[];
  #values = new Float64Array(0);

  /** Takes those of `names` that no batch holds as sparse numbers. */
  constructor(readings: readonly Rows[], names: readonly string[]) {
    this.#numbers = readings.map(({ batch }) => batch.sections.denseNumbers);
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

  /** One field of the readings that are `rows[at]` of batch `parts[at]`. It is valid until the next call. */
  pick(starts: Int32Array, parts: Uint32Array, rows: Uint16Array): Cells {
    const numbers = this.#numbers;
    if (this.#values.length < rows.length) this.#values = new Float64Array(rows.length);
    const values = this.#values.subarray(0, rows.length);
    for (let at = 0; at < values.length; at++) {
      const start = starts[parts[at]!]!;
      values[at] = start < 0 ? Number.NaN : numbers[parts[at]!]![start + rows[at]!]!;
    }
    return values.includes(Number.NaN) ? withoutNulls(values) : { values, rows: null };
  }
}

function withoutNulls(values: Float64Array): Cells {
  const rows = new Uint16Array(values.length);
  let count = 0;
  for (let row = 0; row < values.length; row++) {
    if (Number.isNaN(values[row])) continue;
    rows[count] = row;
    values[count++] = values[row]!;
  }
  return { values: values.subarray(0, count), rows: rows.subarray(0, count) };
}
