import type { Partial } from "../../core/folds/partial.ts";
import { floorTo } from "../../core/protocol/time.ts";
import type { Query } from "../../core/windows/query-set.ts";

const cacheBytesMax = 12 * 1024 * 1024;
/** Fewer panes than this are merged one by one. */
const panesPerWindowMin = 64;

/** The span of a query's blocks, if it has any: the square root of its window, in panes. */
export function blockMsOf({ plan: { window } }: Query): number | undefined {
  const panes = window.lengthMs / window.paneMs;
  return panes >= panesPerWindowMin ? Math.round(Math.sqrt(panes)) * window.paneMs : undefined;
}

/**
 * Runs of panes, already merged for one query. Successive hopping windows share nearly all their panes, so with these
 * a window of 3,600 panes takes about 120 merges. Only a cache.
 */
export class Blocks {
  /** Oldest first. */
  readonly #partials = new Map<string, Partial>();
  #weight = 0;

  get(query: Query, start: number, make: () => Partial): Partial {
    const key = `${query.id}/${start}`;
    let partial = this.#partials.get(key);
    if (partial) return partial;
    partial = make();
    // Reading trims a partial, and with that its weight is final.
    partial.contents();
    this.#partials.set(key, partial);
    this.#weight += partial.weight;
    for (const oldest of this.#partials.keys()) {
      if (this.#weight <= cacheBytesMax) break;
      this.#drop(oldest);
    }
    return partial;
  }

  paneChanged(query: Query, paneStart: number): void {
    const blockMs = blockMsOf(query);
    if (blockMs !== undefined) this.#drop(`${query.id}/${floorTo(paneStart, blockMs)}`);
  }

  #drop(key: string): void {
    this.#weight -= this.#partials.get(key)?.weight ?? 0;
    this.#partials.delete(key);
  }
}
