import type { TimeSpan } from "../../../core/archive/spans.ts";
import { PartialAggregate } from "../../../core/folds/partial-aggregate.ts";
import type { Query } from "../../../core/folds/query-set.ts";
import { hasSeries } from "../../../core/series/forms.ts";
import { type Paning, paneStartAt } from "../../../core/windows/bounds.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import { between, sortable } from "../../../runtime/storage/keys.ts";
import { mergeWithinLimit } from "./pane.ts";
import type { PaneStore } from "./pane-store.ts";

/** A window of fewer panes than this is merged pane by pane. */
const panesPerWindowMin = 16;
const panesPerBlockMin = 4;

/** A run of 4, 8, 16… panes. Blocks of one length tile time, as panes of that length would. */
export interface Block {
  start: number;
  lengthMs: number;
}

export const blocksAsPanes = ({ plan }: Query, lengthMs: number): Paning => ({ ...plan.window, paneMs: lengthMs });

/** The lengths of a query's blocks, longest first. */
export function blockLengthsOf({ plan: { window } }: Query): number[] {
  if (window.lengthMs < panesPerWindowMin * window.paneMs) return [];
  const lengths: number[] = [];
  for (let lengthMs = panesPerBlockMin * window.paneMs; lengthMs <= window.lengthMs; lengthMs *= 2)
    lengths.unshift(lengthMs);
  return lengths;
}

const prefixOf = ({ since }: Query) => `block/${since}/`;
const keyOf = (query: Query, { start, lengthMs }: Block) => `${prefixOf(query)}${sortable(start)}/${lengthMs}`;

/**
 * Runs of panes, already merged for one query: a segment tree over time. Any window of 1,440 panes is about a dozen
 * blocks and panes. Blocks are stored as well as cached, since a rendezvous may lose its memory between two windows.
 */
export class Blocks {
  readonly #store: PaneStore;
  readonly #cache = new Cache<{ partial: PartialAggregate; stored: boolean }>();
  /** By query, the start of a pane that is in no stored block. Most parcels are for the same pane as the last. */
  readonly #outsideStored = new Map<number, number>();

  constructor(store: PaneStore) {
    this.#store = store;
  }

  get(query: Query, block: Block): { partial: PartialAggregate; stored: boolean } | undefined {
    const key = keyOf(query, block);
    const cached = this.#cache.get(key);
    const text = cached ? undefined : this.#store.records.get<string>(key);
    return text === undefined ? cached : this.#putInCache(key, PartialAggregate.decode(text), true);
  }

  set(query: Query, block: Block, partial: PartialAggregate, stored: boolean): void {
    const key = keyOf(query, block);
    if (stored) {
      this.#store.put(prefixOf(query), key, partial.encode());
      this.#outsideStored.delete(query.since);
    }
    this.#putInCache(key, partial, stored);
  }

  /** After an addition to a pane: merges it into the cached blocks that hold the pane, and deletes the stored ones. */
  add(query: Query, paneStart: number, added: () => PartialAggregate): void {
    const mayBeStored = this.#outsideStored.get(query.since) !== paneStart;
    for (const lengthMs of blockLengthsOf(query)) {
      const key = keyOf(query, { start: paneStartAt(blocksAsPanes(query, lengthMs), paneStart), lengthMs });
      if (mayBeStored) this.#store.delete(prefixOf(query), { from: key, to: `${key}!` });
      const partial = this.#cache.get(key)?.partial;
      // A series that a block has shortened may have no room for a reading that its pane has room for.
      if (hasSeries(query.plan)) this.#cache.delete(key);
      if (!partial || hasSeries(query.plan)) continue;
      mergeWithinLimit(partial, added());
      this.#putInCache(key, partial, false);
    }
    this.#outsideStored.set(query.since, paneStart);
  }

  bytesOf(query: Query): number {
    return this.#store.bytes[prefixOf(query)] ?? 0;
  }

  /** Drops the blocks that hold any pane in the span, and perhaps some before it. */
  drop(query: Query, { from, to }: TimeSpan): void {
    const [longestMs] = blockLengthsOf(query);
    if (longestMs === undefined) return;
    const range = between(prefixOf(query), paneStartAt(blocksAsPanes(query, longestMs), from), to);
    this.#store.delete(prefixOf(query), range);
    this.#cache.clear((key) => key >= range.from && key < range.to);
  }

  erase(query: Query): void {
    this.#store.erase(prefixOf(query));
    this.#cache.clear((key) => key.startsWith(prefixOf(query)));
    this.#outsideStored.delete(query.since);
  }

  #putInCache(key: string, partial: PartialAggregate, stored: boolean) {
    const entry = { partial, stored };
    this.#cache.set(key, entry, partial.weight);
    return entry;
  }
}
