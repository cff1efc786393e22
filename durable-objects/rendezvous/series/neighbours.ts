import {
  hullOf,
  overlap,
  overlapsAny,
  type Spans,
  type TimeSpan,
  within,
  without,
} from "../../../core/archive/spans.ts";
import { PartialAggregate } from "../../../core/folds/partial-aggregate.ts";
import type { PaneSet } from "../../../core/folds/query-set.ts";
import type { Order } from "../../../core/protocol/messages/scanner.ts";
import { never } from "../../../core/protocol/time.ts";
import { Outline } from "../../../core/series/outline.ts";
import type { AggregatePlan } from "../../../core/sql/plan/plan.ts";
import { spanOfPane, wholePanes } from "../../../core/windows/bounds.ts";
import type { PaneStore } from "../panes/pane-store.ts";
import type { Panes, ScannedPanes } from "../panes/panes.ts";
import type { Coverage } from "../rebuild/coverage.ts";
import { EarlierOutlines, type SeriesPanes } from "./earlier-outlines.ts";
import { StoredOutlines } from "./stored-outlines.ts";

/** A search of the archive reads at least this far, and then so many times as far as it has come. */
const search = { firstMs: 15 * 60_000, growth: 3 } as const;

export interface OutlineScan {
  span: TimeSpan;
  order: Order;
}

export interface NeighboursContext {
  readonly panes: Panes;
  readonly store: PaneStore;
  coverage(): Coverage;
  /** The times of the windows that are open, or waiting for something. */
  needed(): Spans;
}

/**
 * Finds the readings of one pane set's series on either side of a time. They come from its panes, from the outlines that
 * dropped panes have left, and for any other time from a scan of the archive, which it asks for only when it must.
 */
export class Neighbours implements SeriesPanes {
  readonly plan: AggregatePlan;
  readonly earlier: EarlierOutlines;
  mergedBytes = 0;
  /** The readings that its scans have read, since it was last in memory. */
  searchedReadings = 0;
  /** The scan that it is waiting for. One at a time, since each may make the next needless. */
  wanted: OutlineScan | undefined;
  readonly #set: PaneSet;
  readonly #context: NeighboursContext;
  readonly #stored: StoredOutlines;

  constructor(set: PaneSet, context: NeighboursContext) {
    this.plan = set.plan;
    this.#set = set;
    this.#context = context;
    this.#stored = new StoredOutlines(set, context.store);
    this.earlier = new EarlierOutlines(this, this.#stored);
  }

  starts(from: number, to: number): readonly number[] {
    return this.#context.panes.starts(this.#set, from, to);
  }

  layersOf(start: number): PartialAggregate[] {
    return this.#context.panes.layersFor(this.#set.queries[0]!, this.#set, start);
  }

  addTo(outline: Outline, start: number): void {
    for (const layer of this.layersOf(start)) {
      outline.addPane(layer);
      this.mergedBytes += layer.weight;
    }
  }

  /** Adds the panes that it has in a span. */
  outlineOf({ from, to }: TimeSpan, outline = new Outline(this.plan)): Outline {
    for (const start of this.starts(from, to)) this.addTo(outline, start);
    return outline;
  }

  /** `earlier.before(time)` takes in every reading from this time on. */
  knownFrom(time: number): number {
    return this.#unknownIn({ from: -never, to: time }).at(-1)?.to ?? -never;
  }

  /** Readings before this time may be missing from `earlier.before(time)` for good, since the archive lacks them. */
  lostBefore(time: number): number {
    const span = { from: -never, to: time };
    return this.#withoutOutlinesIn(span, this.#context.coverage().lostIn(span)).at(-1)?.to ?? -never;
  }

  /** Asks for the scan that will move `knownFrom(time)` back. */
  searchBack(time: number): void {
    const { from, to } = this.#unknownIn({ from: -never, to: time }).at(-1)!;
    this.#want({ from: Math.max(from, to - this.#reachMs(time - to)), to }, "desc");
  }

  /**
   * An outline of as much of what follows `time` as `isEnough` needs. That is told the time before which the outline has
   * everything, and must be true at `never`. Undefined if a scan must come first.
   */
  after(time: number, isEnough: (later: Outline, knownTo: number) => boolean): Outline | undefined {
    const [unknown] = this.#unknownIn({ from: time, to: never });
    const knownTo = unknown?.from ?? never;
    const later = new Outline(this.plan);
    const stored = this.#stored.spans.filter(({ from }) => time <= from && from < knownTo).reverse();
    for (const start of [...this.starts(time, knownTo), knownTo]) {
      while (stored.length > 0 && stored.at(-1)!.from <= start) {
        if (isEnough(later, stored.at(-1)!.from)) return later;
        later.add(this.#stored.get(stored.pop()!));
      }
      if (isEnough(later, start)) return later;
      if (start < knownTo) this.addTo(later, start);
    }
    this.#want({ from: knownTo, to: Math.min(unknown!.to, knownTo + this.#reachMs(knownTo - time)) }, "asc");
    return undefined;
  }

  /** Takes the outcome of a scan, unless it is no longer wanted. */
  scanned(scan: OutlineScan, { span, panes }: ScannedPanes): void {
    if (scan !== this.wanted) return;
    const outline = new Outline(this.plan);
    for (const { partial } of panes) outline.addPane(PartialAggregate.decode(partial));
    this.#stored.add([{ span, outline }], this.#context.needed());
    this.replaced(span);
  }

  /** What it has of this span has been made anew. */
  replaced({ from }: TimeSpan): void {
    this.wanted = undefined;
    this.earlier.changedAt(from);
  }

  /** Readings of these times have been deleted or changed, and their panes are gone. */
  forget(spans: Spans): void {
    this.#stored.delete((span) => overlapsAny(spans, span));
    this.replaced({ from: -never, to: never });
  }

  /** Keeps an outline of the panes in this span, which are about to be dropped. */
  keepOutlineOf(unneeded: TimeSpan): void {
    const starts = this.starts(unneeded.from, unneeded.to);
    if (starts.length === 0) return;
    const dropped = { from: starts[0]!, to: spanOfPane(this.plan.window, starts.at(-1)!).to };
    const missing = this.#context.coverage().missingIn(unneeded);
    // The panes in a missing span hold only stragglers, so they can add to an outline but not make one.
    const whole = missing.reduce(without, [hullOf([dropped, ...missing])!]);
    const changed = this.#stored.spans.filter((span) => overlap(span, dropped));
    const entries = [
      ...changed.map((span) => ({
        span,
        outline: this.outlineOf(within([span], dropped)[0]!, this.#stored.get(span)),
      })),
      ...whole
        .filter(({ from, to }) => !changed.some((span) => span.from === from && span.to === to))
        .map((span) => ({ span, outline: this.outlineOf(span) })),
    ];
    const needed = this.#context.needed();
    this.#stored.add(entries, needed);
    // The outlines that were made for a rebuild in the past are of no more use once nothing there is waiting.
    const knownFrom = this.knownFrom(needed[0]?.from ?? never);
    this.#stored.delete(({ to }) => to <= knownFrom);
  }

  /** The parts of a span for which it has neither panes, nor an outline that lies wholly in that span. */
  #unknownIn(span: TimeSpan): Spans {
    return this.#withoutOutlinesIn(span, this.#context.coverage().searchableIn(span));
  }

  #withoutOutlinesIn(span: TimeSpan, missing: Spans): Spans {
    return this.#stored.spans.filter(({ from, to }) => span.from <= from && to <= span.to).reduce(without, missing);
  }

  #reachMs(soFarMs: number): number {
    return Math.max(search.firstMs, search.growth * soFarMs);
  }

  #want(span: TimeSpan, order: Order): void {
    this.wanted ??= { span: wholePanes(this.plan.window, span), order };
  }
}
