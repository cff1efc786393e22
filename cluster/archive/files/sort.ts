import type { Rows } from "../../../core/archive/rows.ts";
import type { TimeSpan } from "../../../core/archive/spans.ts";
import { nanosecondsOf } from "../../../core/batch/times.ts";
import { getOrCreate } from "../../../core/lists.ts";
import { rangeOf } from "./format/bounds.ts";

export interface SortedFile {
  /** By a reading's number: its place in the file, which is sorted by source and then time, or -1 if it is in another. */
  places: Int32Array;
  readings: number;
  span: TimeSpan;
  sources: [first: string, last: string];
}

/** Some readings: each one's index among the `Rows`, its row in that batch, its time, and a number for its source. */
export interface Picked {
  parts: Uint32Array;
  rows: Uint16Array;
  wholeMs: Float64Array;
  sourceIds: Uint32Array;
}

/** Numbers readings from 0 as they are given, and sorts the numbers. It takes about 40 bytes a reading. */
export class Sorter {
  readonly #readings: readonly Rows[];
  readonly #wholeMs: Float64Array;
  /** An index into `#sources`. */
  readonly #sourceIds: Uint32Array;
  readonly #sources: string[];

  constructor(readings: readonly Rows[]) {
    const count = readings.reduce((sum, { rows }) => sum + rows.length, 0);
    this.#readings = readings;
    this.#wholeMs = new Float64Array(count);
    this.#sourceIds = new Uint32Array(count);
    const ids = new Map<string, number>();
    let start = 0;
    for (const some of readings) {
      note(some, ids, this.#sourceIds.subarray(start), this.#wholeMs.subarray(start));
      start += some.rows.length;
    }
    this.#sources = [...ids.keys()];
  }

  /** Cuts by time into files of about equal size. The readings of one millisecond stay together, however many. */
  *files(fileReadings: number): Generator<SortedFile> {
    const wholeMs = this.#wholeMs;
    if (wholeMs.length === 0) return;
    const byTime = this.#byTime();
    const sorted = this.#sources.toSorted();
    const rankByName = new Map(sorted.map((source, rank) => [source, rank]));
    const ranks = Uint32Array.from(this.#sources, (source) => rankByName.get(source)!);
    for (let start = 0, end = 0; start < byTime.length; start = end) {
      const left = byTime.length - start;
      end = start + Math.ceil(left / Math.ceil(left / fileReadings));
      while (end < byTime.length && wholeMs[byTime[end]!] === wholeMs[byTime[end - 1]!]) end++;
      const numbers = byTime.subarray(start, end);
      const keys = lookUp(ranks, this.#sourceIds, numbers);
      const order = sortedByKey(numbers, keys, sorted.length, new Uint32Array(keys.length));
      const sourceAt = (at: number) => this.#sources[this.#sourceIds[order.at(at)!]!]!;
      const span = { from: wholeMs[numbers[0]!]!, to: wholeMs[numbers.at(-1)!]! + 1 };
      const places = placesOf(order, wholeMs.length);
      yield { places, readings: order.length, span, sources: [sourceAt(0), sourceAt(-1)] };
    }
  }

  /** A file's readings, in its order. */
  pick({ places, readings }: SortedFile): Picked {
    const picked = {
      parts: new Uint32Array(readings),
      rows: new Uint16Array(readings),
      wholeMs: new Float64Array(readings),
      sourceIds: new Uint32Array(readings),
    };
    let first = 0;
    for (const [part, { rows }] of this.#readings.entries()) {
      placeRows(part, rows, places.subarray(first), picked.parts, picked.rows);
      first += rows.length;
    }
    placeTimesAndSources(this.#wholeMs, this.#sourceIds, places, picked.wholeMs, picked.sourceIds);
    return picked;
  }

  /** A radix sort: by nanoseconds, and then by each digit of the milliseconds from the lowest. */
  #byTime(): Uint32Array {
    const wholeMs = this.#wholeMs;
    const count = wholeMs.length;
    const radix = count < 4096 ? 256 : 65_536;
    const keys = new Uint32Array(count);
    let order = countingUp(count);
    let spare: Uint32Array = new Uint32Array(count);
    const sortBy = (values: Float64Array) => {
      const [least, greatest] = rangeOf(values);
      for (let unit = 1; unit <= greatest - least; unit *= radix) {
        fillDigits(keys, values, order, least, unit, radix);
        [order, spare] = [sortedByKey(order, keys, radix, spare), order];
      }
    };
    const isFiner = ({ batch }: Rows) => batch.sections.nanoseconds !== undefined || !areWhole(batch.times);
    if (this.#readings.some(isFiner)) {
      const nanoseconds = new Float64Array(count);
      let at = 0;
      for (const { batch, rows } of this.#readings)
        for (const row of rows) nanoseconds[at++] = nanosecondsOf(batch.sections, row);
      sortBy(nanoseconds);
    }
    sortBy(wholeMs);
    return order;
  }
}

// The loops are functions, since V8 discards a short-lived class's optimized code at each full garbage collection.

function note({ batch, rows }: Rows, ids: Map<string, number>, sourceIds: Uint32Array, wholeMs: Float64Array): void {
  const { times, sources } = batch;
  const idsByCode = new Array<number>(batch.textCount + 1).fill(-1);
  for (let at = 0; at < rows.length; at++) {
    const code = sources[rows[at]!]!;
    if (idsByCode[code] === -1) idsByCode[code] = getOrCreate(ids, batch.text(code), () => ids.size);
    sourceIds[at] = idsByCode[code]!;
    wholeMs[at] = Math.floor(times[rows[at]!]!);
  }
}

function placeRows(part: number, given: Uint16Array, places: Int32Array, parts: Uint32Array, rows: Uint16Array): void {
  for (let at = 0; at < given.length; at++) {
    const place = places[at]!;
    if (place < 0) continue;
    parts[place] = part;
    rows[place] = given[at]!;
  }
}

function placeTimesAndSources(
  wholeMs: Float64Array,
  sourceIds: Uint32Array,
  places: Int32Array,
  placedMs: Float64Array,
  placedIds: Uint32Array,
): void {
  for (let at = 0; at < places.length; at++) {
    const place = places[at]!;
    if (place < 0) continue;
    placedMs[place] = wholeMs[at]!;
    placedIds[place] = sourceIds[at]!;
  }
}

function countingUp(count: number): Uint32Array {
  const numbers = new Uint32Array(count);
  for (let at = 0; at < count; at++) numbers[at] = at;
  return numbers;
}

function lookUp(ranks: Uint32Array, ids: Uint32Array, numbers: Uint32Array): Uint32Array {
  const found = new Uint32Array(numbers.length);
  for (let at = 0; at < found.length; at++) found[at] = ranks[ids[numbers[at]!]!]!;
  return found;
}

function placesOf(order: Uint32Array, count: number): Int32Array {
  const places = new Int32Array(count).fill(-1);
  for (let at = 0; at < order.length; at++) places[order[at]!] = at;
  return places;
}

function areWhole(values: Float64Array): boolean {
  for (let at = 0; at < values.length; at++) if (Math.floor(values[at]!) !== values[at]) return false;
  return true;
}

function fillDigits(
  digits: Uint32Array,
  values: Float64Array,
  order: Uint32Array,
  least: number,
  unit: number,
  radix: number,
): void {
  for (let at = 0; at < order.length; at++) digits[at] = ((values[order[at]!]! - least) / unit) & (radix - 1);
}

/** A stable counting sort. `keys[at]` belongs to `items[at]`, and is below `keyCount`. */
function sortedByKey(items: Uint32Array, keys: Uint32Array, keyCount: number, into: Uint32Array): Uint32Array {
  const starts = new Uint32Array(keyCount + 1);
  for (let at = 0; at < items.length; at++) starts[keys[at]! + 1]!++;
  for (let key = 1; key < keyCount; key++) starts[key]! += starts[key - 1]!;
  for (let at = 0; at < items.length; at++) into[starts[keys[at]!]!++] = items[at]!;
  return into;
}
