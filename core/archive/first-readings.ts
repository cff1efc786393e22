import { compareTexts } from "../aggregates/order.ts";
import { Batch } from "../batch/batch.ts";
import { sizes } from "../protocol/limits.ts";
import type { ReadingKey, ReadingRange, SortedReadings } from "../protocol/messages/scanner.ts";
import { BatchCopier } from "./batch-copier.ts";
import { endOf, millisecondOf, signOf, until } from "./order.ts";
import { compareToKey, keyAt } from "./reading-keys.ts";
import { type Rows, rowsWhere, wholeBatch } from "./rows.ts";
import type { TimeSpan } from "./spans.ts";

/** The memory of a batch's views. Counting it also keeps the number of parts within 16 bits. */
const batchOverheadBytes = 2048;

/** Keeps the readings that come first in a range, in bounded memory, however many it is given and in whatever order. */
export class FirstReadings {
  readonly #range: ReadingRange;
  readonly #sign: number;
  #parts: Rows[] = [];
  #count = 0;
  #bytes = 0;
  /** Readings past this key have been given up. */
  #through: ReadingKey | null = null;
  /** Whether the parts are whole batches, in order and within the range's limits. */
  #sorted = true;

  constructor(range: ReadingRange) {
    this.#range = range;
    this.#sign = signOf(range.order);
  }

  /** The readings that wait to be sorted, and the copy of the first of them. */
  static bytesHeldAtMost({ bytesMax }: ReadingRange): number {
    return 2.5 * bytesMax + 2 * sizes.batchBytes;
  }

  /** The part of a span in which a reading could still be among the first. */
  wanted(span: TimeSpan): TimeSpan {
    const { order } = this.#range;
    return this.#through ? until(span, endOf(millisecondOf(this.#through[0]), order), order) : span;
  }

  add({ batch, rows }: Rows): void {
    const { from, limit, bytesMax } = this.#range;
    const kept = rowsWhere(
      rows,
      (row) => (!from || this.#sign * compareToKey(batch, row, from) >= 0) && !this.#isGivenUp(batch, row),
    );
    if (kept.length === 0) return;
    // Rows of one batch may come in several parts, which share its memory.
    if (this.#parts.at(-1)?.batch !== batch) this.#bytes += batch.bytes.length + batchOverheadBytes;
    this.#parts.push({ batch, rows: kept });
    this.#count += kept.length;
    this.#sorted = false;
    if (this.#bytes > 1.5 * bytesMax + sizes.batchBytes || this.#count > 2 * limit + sizes.batchReadings) this.#sort();
  }

  /** Adds what another has found in the same range, within limits that were no wider. */
  merge({ batches, through }: SortedReadings): void {
    const parts = batches.map((bytes) => wholeBatch(new Batch(bytes)));
    if (this.#count === 0) {
      this.#hold(parts);
      this.#through = through;
      return;
    }
    const last = parts.at(-1)?.batch;
    if (through && last && !this.#isGivenUp(last, last.count - 1)) this.#through = through;
    for (const part of parts) this.add(part);
  }

  take(): SortedReadings {
    if (!this.#sorted) this.#sort();
    return { batches: this.#parts.map(({ batch }) => batch.bytes), through: this.#through };
  }

  #isGivenUp(batch: Batch, row: number): boolean {
    return this.#through !== null && this.#sign * compareToKey(batch, row, this.#through) > 0;
  }

  #hold(parts: Rows[]): void {
    this.#parts = parts;
    this.#count = parts.reduce((count, { rows }) => count + rows.length, 0);
    this.#bytes = parts.reduce((bytes, { batch }) => bytes + batch.bytes.length, 0);
    this.#sorted = true;
  }

  /** Copies the first readings into new batches, and gives up the others. */
  #sort(): void {
    const { from, limit, bytesMax, fields } = this.#range;
    const copier = new BatchCopier(fields);
    const places = sortedPlaces(this.#parts, this.#count, this.#sign);
    const batchAt = (index: number) => this.#parts[places[index]! >>> 16]!.batch;
    for (let index = 0, counted = 0; index < places.length; index++) {
      const [batch, row] = [batchAt(index), places[index]! & 0xffff];
      if (this.#isGivenUp(batch, row)) break;
      if (counted > 0 && (counted >= limit || copier.bytes >= bytesMax)) {
        this.#through = keyAt(batchAt(index - 1), places[index - 1]! & 0xffff);
        break;
      }
      if (counted > 0 || !from || compareToKey(batch, row, from) !== 0) counted++;
      copier.add(batch, row);
    }
    this.#hold(copier.finish().map((bytes) => wholeBatch(new Batch(bytes))));
  }
}

/** Each reading as its part's index and its row, in 16 bits each, in the order of their keys. */
function sortedPlaces(parts: Rows[], count: number, sign: number): Uint32Array {
  const places = new Uint32Array(count);
  const times = new Float64Array(count);
  const order = new Uint32Array(count);
  let at = 0;
  for (const [index, { batch, rows }] of parts.entries()) {
    for (const row of rows) {
      places[at] = (index << 16) | row;
      times[at] = batch.times[row]!;
      order[at] = at++;
    }
  }
  const compareRest = (left: number, right: number) => {
    const [one, other] = [parts[left >>> 16]!.batch, parts[right >>> 16]!.batch];
    const [oneRow, otherRow] = [left & 0xffff, right & 0xffff];
    return (
      compareTexts(one.source(oneRow), other.source(otherRow)) ||
      one.identities[2 * oneRow]! - other.identities[2 * otherRow]! ||
      one.identities[2 * oneRow + 1]! - other.identities[2 * otherRow + 1]!
    );
  };
  order.sort((left, right) => sign * (times[left]! - times[right]! || compareRest(places[left]!, places[right]!)));
  return order.map((index) => places[index]!);
}
