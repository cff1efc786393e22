import { PartialAggregate } from "../folds/partial-aggregate.ts";
import { limits, sizes } from "../protocol/limits.ts";
import type { Order, ScannedPane } from "../protocol/messages/scanner.ts";
import { type Paning, spanOfPane } from "../windows/bounds.ts";
import { signOf, startOf, until } from "./order.ts";
import { overlap, type TimeSpan } from "./spans.ts";

/** The memory for a scan's panes, in one scanner or one coordinator. */
export const panesWeightMax = 2 * sizes.messageBytes;

/** A pane stays encoded until it has to be merged. */
type Held = PartialAggregate | ScannedPane;

const weightOf = (held: Held) => (held instanceof PartialAggregate ? held.weight : held.partial.length + 64);
const decoded = (held: Held) => (held instanceof PartialAggregate ? held : PartialAggregate.decode(held.partial));

export function scannedPane(start: number, partial: PartialAggregate): ScannedPane {
  const pane = { start, partial: partial.encode(), groups: partial.groupCount, readings: partial.readingCount };
  return partial.isTangled ? { ...pane, tangled: true } : pane;
}

/** Merges partials by pane in bounded memory. When they grow too large, it gives up the panes that come last. */
export class FirstPanes {
  readonly #paning: Paning;
  readonly #order: Order;
  readonly #panes = new Map<number, Held>();
  #span: TimeSpan;
  #weight = 0;

  constructor(span: TimeSpan, paning: Paning, order: Order) {
    this.#span = span;
    this.#paning = paning;
    this.#order = order;
  }

  /** The times of which nothing has been given up. It only shrinks, to the edge of a pane, and keeps at least one. */
  get span(): TimeSpan {
    return this.#span;
  }

  /** Rough bytes in memory. */
  get weight(): number {
    return this.#weight;
  }

  /** Takes ownership of the partial. A pane outside `span` is ignored. */
  add(start: number, added: Held): void {
    if (!overlap(this.#spanOf(start), this.#span)) return;
    const held = this.#panes.get(start);
    let pane = added;
    if (held) {
      this.#weight -= weightOf(held);
      pane = decoded(held);
      pane.merge(decoded(added));
      pane.shrinkTo(limits.groupBytesMax);
    }
    this.#panes.set(start, pane);
    this.#weight += weightOf(pane);
  }

  /** Gives up all that comes after the edge of a pane. */
  endAt(edgeMs: number): void {
    this.#span = until(this.#span, edgeMs, this.#order);
    for (const [start, held] of this.#panes) {
      if (overlap(this.#spanOf(start), this.#span)) continue;
      this.#panes.delete(start);
      this.#weight -= weightOf(held);
    }
  }

  /** Gives up the last panes until the rest weigh no more than this, or one is left. */
  shrinkTo(weightMax: number): void {
    if (this.#weight <= weightMax) return;
    const starts = [...this.#panes.keys()].sort((left, right) => signOf(this.#order) * (left - right));
    let weight = 0;
    for (const [index, start] of starts.entries()) {
      weight += weightOf(this.#panes.get(start)!);
      if (index === 0 || weight <= weightMax) continue;
      this.endAt(startOf(this.#spanOf(start), this.#order));
      return;
    }
  }

  /** Sorted by start. */
  encode(): ScannedPane[] {
    const panes = Array.from(this.#panes, ([start, held]) =>
      held instanceof PartialAggregate ? scannedPane(start, held) : held,
    );
    return panes.sort((left, right) => left.start - right.start);
  }

  #spanOf(start: number): TimeSpan {
    return spanOfPane(this.#paning, start);
  }
}
