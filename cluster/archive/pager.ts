import { millisecondOf, since, startOf, until } from "../../core/archive/order.ts";
import { compareToKey, encodePosition, keyAt, type Position } from "../../core/archive/reading-keys.ts";
import { type Rows, wholeBatch } from "../../core/archive/rows.ts";
import type { TimeSpan } from "../../core/archive/spans.ts";
import { Batch } from "../../core/batch/batch.ts";
import { BatchBuilder } from "../../core/batch/builder.ts";
import type { Cut } from "../../core/protocol/data/archive.ts";
import type { Order, SortedReadings } from "../../core/protocol/messages/scanner.ts";
import { never } from "../../core/protocol/time.ts";

/** At most one batch of readings, in the order of `rows`. It may have none. */
export interface Page extends Rows {
  /** Exactly what it was read from. */
  cut: Cut;
  /**
   * The times whose readings have all been given with this page, and had not been with the one before. So a scan's pages
   * tile its span. Readings of the millisecond that follows may be on this page too.
   */
  span: TimeSpan;
  /** The `after` that continues with the reading that follows this row of the batch. */
  positionAfter(row: number): string;
}

const noReadings = new BatchBuilder().finish().bytes;

/** Makes pages of a scan's sorted readings, and keeps its place. */
export class Pager {
  /** After the last reading given. */
  position: Position | undefined;
  /** Readings until the limit. */
  left: number;
  readonly #order: Order;
  #uncovered: TimeSpan;

  constructor(span: TimeSpan, order: Order, after: Position | undefined, limit = never) {
    this.#uncovered = span;
    this.#order = order;
    this.position = after;
    this.left = limit;
  }

  /** The readings start at the key of `position`. With them, all that come before `edgeMs` have been read. */
  *pages({ batches }: SortedReadings, cut: Cut, edgeMs: number): Generator<Page> {
    const order = this.#order;
    const start = this.position;
    let repeats = start?.count ?? 0;
    const listed = batches.length > 0 ? batches : [noReadings];
    for (const [index, bytes] of listed.entries()) {
      const batch = new Batch(bytes);
      let first = 0;
      for (; repeats > 0 && first < batch.count && compareToKey(batch, first, start!.key) === 0; first++) repeats--;
      const rows = wholeBatch(batch).rows.subarray(first, Math.min(batch.count, first + this.left));
      const positionAt = positionsIn(batch, first, this.position);
      const last = rows.at(-1);
      if (last !== undefined) this.position = positionAt(last);
      this.left -= rows.length;

      const isEnd = index === listed.length - 1 && first + rows.length === batch.count;
      const coveredMs = isEnd ? edgeMs : startOf(millisecondOf(batch.times[last ?? 0]!), order);
      const span = until(this.#uncovered, coveredMs, order);
      this.#uncovered = since(this.#uncovered, coveredMs, order);
      yield { batch, rows, cut, span, positionAfter: (row) => encodePosition(positionAt(row)) };
      if (this.left <= 0) return;
    }
  }
}

/** The position after each row from `first` on, given the position before that row. */
function positionsIn(batch: Batch, first: number, before: Position | undefined): (row: number) => Position {
  return (row) => {
    const key = keyAt(batch, row);
    let start = row;
    while (start > first && compareToKey(batch, start - 1, key) === 0) start--;
    const earlier = before && compareToKey(batch, row, before.key) === 0 ? before.count : 0;
    return { key, count: earlier + row - start + 1 };
  };
}
