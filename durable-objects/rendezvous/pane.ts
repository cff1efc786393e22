import { Partial } from "../../core/folds/partial.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { Query, SharedFold } from "../../core/windows/query-set.ts";

export interface StoredPane {
  foldsVersion: number;
  layers: { since: number; partial: string }[];
}

/**
 * One fold's readings for one slice of time. A query that joins a fold starts a new layer, and reads only the layers
 * from its own on: all its columns then cover the same readings, though older queries had some of its aggregates.
 */
export class Pane {
  readonly #fold: SharedFold;
  /** By the `since` of the newest query that reads the layer. It holds the aggregates of that query and older ones. */
  readonly #layers = new Map<number, Partial>();

  constructor(fold: SharedFold) {
    this.#fold = fold;
  }

  /** If the fold's queries have changed, layers that no query tells apart are joined, and unread ones dropped. */
  static restore(stored: StoredPane, fold: SharedFold, foldsVersion: number): Pane {
    const pane = new Pane(fold);
    for (const layer of stored.layers) {
      const partial = Partial.decode(layer.partial);
      if (stored.foldsVersion === foldsVersion) pane.#layers.set(layer.since, partial);
      else pane.add(partial, layer.since);
    }
    return pane;
  }

  get weight(): number {
    let weight = 256;
    for (const partial of this.#layers.values()) weight += partial.weight;
    return weight;
  }

  store(foldsVersion: number): StoredPane {
    return {
      foldsVersion,
      layers: Array.from(this.#layers, ([since, partial]) => ({ since, partial: partial.encode() })),
    };
  }

  /** `partial` was folded for the queries installed by directory version `asOf`. */
  add(partial: Partial, asOf = Number.POSITIVE_INFINITY): void {
    const readers = this.#fold.queries.filter(({ since }) => since <= asOf);
    const since = readers.at(-1)?.since;
    if (since === undefined) return;
    const plans = readers.map(({ plan }) => plan);
    const layer = this.#layers.get(since) ?? Partial.empty(plans, this.#fold.groupsMax);
    layer.merge(partial);
    layer.shrinkTo(limits.groupBytesMax);
    this.#layers.set(since, layer);
  }

  layersFor(query: Query): Partial[] {
    return [...this.#layers].filter(([since]) => since >= query.since).map(([, partial]) => partial);
  }
}
