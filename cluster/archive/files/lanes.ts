import type { Rows } from "../../../core/archive/rows.ts";
import { Dictionary } from "../../../core/batch/dictionary.ts";
import { NO_LANE, NUMBER, TEXT } from "../../../core/batch/layout.ts";
import { Span } from "../../../core/batch/row.ts";
import type { Cells } from "./format/column.ts";

/** The most distinct texts that all lanes may have together, and their bytes. Every row group leaves room for them. */
export const laneTextsMax = 4096;
const laneTextBytesMax = 256 * 1024;

/**
 * A field that most batches hold densely, and that can so be sorted whole. Sorted readings lie far apart in memory, and
 * it is faster to read one field as it lies and write each value to its place than to fetch them by rows.
 */
export interface Lane {
  /** Gives the codes of a field of text. */
  texts: Dictionary;
  /** Fills `values` for a file's readings, with NaN for NULL. `places` is as in `SortedFile`. */
  sort(places: Int32Array, values: Float64Array): void;
}

/** By name, the lanes of those fields that no batch holds as sparse numbers. */
export function numberLanes(readings: readonly Rows[], names: readonly string[]): Map<string, Lane> {
  const lanes = new Map<string, Lane>();
  for (const [name, starts] of laneStarts(readings, names, NUMBER)) {
    const sort = (places: Int32Array, values: Float64Array) => {
      let first = 0;
      for (const [part, { batch, rows }] of readings.entries()) {
        placeNumbers(batch.sections.denseNumbers, starts[part]!, rows, places.subarray(first), values);
        first += rows.length;
      }
    };
    lanes.set(name, { texts: new Dictionary(), sort });
  }
  return lanes;
}

/** The same for text, as long as the fields have few distinct values, as tags do. */
export function textLanes(readings: readonly Rows[], names: readonly string[]): Map<string, Lane> {
  const lanes = new Map<string, Lane>();
  const count = readings.reduce((sum, { rows }) => sum + rows.length, 0);
  const room = { texts: laneTextsMax, bytes: laneTextBytesMax };
  for (const [name, starts] of laneStarts(readings, names, TEXT)) {
    const [texts, codes] = [new Dictionary(), new Uint16Array(count)];
    let first = 0;
    const fits = readings.every((some, part) => {
      if (starts[part]! >= 0) recode(some, starts[part]!, texts, codes.subarray(first));
      first += some.rows.length;
      return texts.size <= room.texts && texts.byteLength <= room.bytes;
    });
    if (!fits) continue;
    room.texts -= texts.size;
    room.bytes -= texts.byteLength;
    lanes.set(name, { texts, sort: (places, values) => placeCodes(codes, places, values) });
  }
  return lanes;
}

/** By field, and then by batch: where its lane starts, or -1 if the batch has no value of this type. */
function laneStarts(readings: readonly Rows[], names: readonly string[], type: number): Map<string, Int32Array> {
  const found = new Map(names.map((name) => [name, [] as number[]]));
  for (const [part, { batch }] of readings.entries()) {
    const { columnNames, columnLanes, columnTypes } = batch.sections;
    for (let column = 0; column < columnNames.length; column++) {
      if ((columnTypes[column]! & type) === 0) continue;
      const name = batch.text(columnNames[column]!);
      if (columnLanes[column] === NO_LANE) found.delete(name);
      else found.get(name)?.push(part, columnLanes[column]! * batch.count);
    }
  }
  const startsByName = new Map<string, Int32Array>();
  for (const [name, pairs] of found) {
    if (2 * pairs.length < readings.length) continue;
    const starts = new Int32Array(readings.length).fill(-1);
    for (let at = 0; at < pairs.length; at += 2) starts[pairs[at]!] = pairs[at + 1]!;
    startsByName.set(name, starts);
  }
  return startsByName;
}

/** Fills `codes` with those that `texts` gives to a batch's lane, and 0 for NULL. */
function recode({ batch, rows }: Rows, start: number, texts: Dictionary, codes: Uint16Array): void {
  const { denseTexts, textBytes, textEnds } = batch.sections;
  const text = new Span();
  for (let at = 0, last = 0, code = 0; at < rows.length; at++) {
    const own = denseTexts[start + rows[at]!]!;
    if (own === 0) continue;
    if (own !== last) {
      text.point(textBytes, textEnds[own - 1]!, textEnds[own]!);
      code = texts.codeOf(text);
      last = own;
    }
    codes[at] = code;
  }
}

function placeNumbers(
  lanes: Float64Array,
  start: number,
  rows: Uint16Array,
  places: Int32Array,
  into: Float64Array,
): void {
  for (let at = 0; at < rows.length; at++) {
    const place = places[at]!;
    if (place >= 0) into[place] = start < 0 ? Number.NaN : lanes[start + rows[at]!]!;
  }
}

function placeCodes(codes: Uint16Array, places: Int32Array, into: Float64Array): void {
  for (let at = 0; at < codes.length; at++) if (places[at]! >= 0) into[places[at]!] = codes[at] || Number.NaN;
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
