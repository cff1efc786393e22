import { PartialAggregate } from "../../../core/folds/partial-aggregate.ts";
import type { PaneSet, Query } from "../../../core/folds/query-set.ts";
import { limits } from "../../../core/protocol/limits.ts";

/** Several layers may have the same `since`, because a large pane is appended to without being decoded. */
export interface StoredPane {
  layers: { since: number; partial: string }[];
}

export const emptyPartialOf = ({ plan, groupsMax }: PaneSet) => PartialAggregate.empty(plan, groupsMax);

/** Merges, and then moves groups to the overflow until `into` is within one query's memory limit. */
export function mergeWithinLimit(into: PartialAggregate, from: PartialAggregate): void {
  into.merge(from);
  into.shrinkTo(limits.groupBytesMax);
}

/**
 * One pane set's aggregates for one slice of time. It has one layer, unless the set is `layered`: there each query began
 * a layer, and reads only that and later ones.
 */
export class Pane {
  readonly #set: PaneSet;
  /** By the `layer` of the newest query that reads the layer. */
  readonly #layers = new Map<number, PartialAggregate>();

  /** Merges the layers that the same queries read, and drops those that no query reads. */
  constructor(set: PaneSet, layers: StoredPane["layers"] = []) {
    this.#set = set;
    for (const { since: asOf, partial: text } of layers) {
      const since = set.queries.findLast((query) => query.layer <= asOf)?.layer;
      if (since === undefined) continue;
      const partial = PartialAggregate.decode(text);
      const fits = partial.isShapedLike(emptyPartialOf(set)) && partial.weight <= limits.groupBytesMax;
      if (fits && !this.#layers.has(since)) this.#layers.set(since, partial);
      else this.add(partial, since);
    }
  }

  get weight(): number {
    let weight = 256;
    for (const partial of this.#layers.values()) weight += partial.weight;
    return weight;
  }

  get stored(): StoredPane {
    return { layers: Array.from(this.#layers, ([since, partial]) => ({ since, partial: partial.encode() })) };
  }

  /** `partial` may hold other aggregates too. By default it counts for all the set's queries. */
  add(partial: PartialAggregate, since = this.#set.queries.at(-1)!.layer): void {
    if (!this.#layers.has(since)) this.#layers.set(since, emptyPartialOf(this.#set));
    mergeWithinLimit(this.#layers.get(since)!, partial);
  }

  layersFor(query: Query): PartialAggregate[] {
    return [...this.#layers].filter(([since]) => since >= query.layer).map(([, partial]) => partial);
  }
}
