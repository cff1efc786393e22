import { never } from "../../../core/protocol/time.ts";
import { endingInDrop } from "../../../core/series/needs.ts";
import { Outline } from "../../../core/series/outline.ts";
import type { AggregatePlan } from "../../../core/sql/plan/plan.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import type { StoredOutlines } from "./stored-outlines.ts";

const cachedMax = { count: 32, bytes: 8 * 1024 * 1024 } as const;

/** A set's panes, as its series see them. */
export interface SeriesPanes {
  readonly plan: AggregatePlan;
  /** Rises by the weight of all that is merged. */
  mergedBytes: number;
  starts(from: number, to: number): readonly number[];
  addTo(outline: Outline, start: number): void;
}

/** What is asked of an outline at every turn. It outlasts the outline, which may be too large to cache. */
interface Facts {
  heldUntil: number;
  hasDrops: boolean;
}

/**
 * Makes the outline of all that a set has before some time. Each is made from the nearest earlier one in the cache, so
 * windows that close in order cost a copy and a pane each. Rebuilds go backwards, so some are also left along the way.
 */
export class EarlierOutlines {
  readonly #panes: SeriesPanes;
  readonly #stored: StoredOutlines;
  readonly #cache = new Cache<Outline>();
  /** By time, in the order in which they were made. */
  readonly #made = new Map<number, { weight: number; facts?: Facts }>();

  constructor(panes: SeriesPanes, stored: StoredOutlines) {
    this.#panes = panes;
    this.#stored = stored;
  }

  /** `time` is the edge of a pane. The caller must not change the outline. */
  before(time: number): Outline {
    const times = [...this.#made.keys()].filter((each) => each <= time).sort((left, right) => right - left);
    const from = times.find((each) => this.#cache.get(String(each))) ?? -never;
    const base = this.#cache.get(String(from));
    if (base && from === time) return base;
    const stored = this.#stored.spans.filter(({ to }) => from < to && to <= time);
    const starts = this.#panes.starts(from, time);
    if (base && stored.length + starts.length === 0) return this.#keep(time, base);

    const outline = base ? this.#copy(base, from) : new Outline(this.#panes.plan);
    stored.sort((left, right) => right.to - left.to);
    const addStoredThrough = (edge: number) => {
      while (stored.length > 0 && stored.at(-1)!.to <= edge) outline.add(this.#stored.get(stored.pop()!), edge);
    };
    for (const [index, start] of starts.entries()) {
      addStoredThrough(start);
      const isWorthKeeping = index > 0 && Number.isInteger(Math.log2(starts.length - index));
      if (isWorthKeeping && outline.weight < cachedMax.bytes / 8) this.#keep(start, this.#copy(outline, start));
      this.#panes.addTo(outline, start);
    }
    addStoredThrough(time);
    return this.#keep(time, outline);
  }

  factsBefore(time: number): Facts {
    const known = this.#made.get(time)?.facts;
    if (known) return known;
    const outline = this.before(time);
    const facts = { heldUntil: outline.heldUntil, hasDrops: endingInDrop(outline.groups).length > 0 };
    this.#made.get(time)!.facts = facts;
    return facts;
  }

  /** What the set has of this time has changed. */
  changedAt(time: number): void {
    for (const each of this.#made.keys()) if (each > time) this.#forget(each);
  }

  #copy(outline: Outline, usedFrom: number): Outline {
    this.#panes.mergedBytes += outline.weight;
    return new Outline(this.#panes.plan).add(outline, usedFrom);
  }

  #keep(time: number, outline: Outline): Outline {
    this.#made.delete(time);
    this.#made.set(time, { weight: outline.weight });
    this.#cache.set(String(time), outline, outline.weight);
    let bytes = [...this.#made.values()].reduce((sum, { weight }) => sum + weight, 0);
    for (const [each, { weight }] of this.#made) {
      if (this.#made.size <= 2 || (this.#made.size <= cachedMax.count && bytes <= cachedMax.bytes)) break;
      this.#forget(each);
      bytes -= weight;
    }
    return outline;
  }

  #forget(time: number): void {
    this.#made.delete(time);
    this.#cache.delete(String(time));
  }
}
