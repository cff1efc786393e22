import type { Partial } from "../../core/folds/partial.ts";
import type { QuerySet } from "../../core/windows/query-set.ts";
import { before, between, numberEnding, sortable, under } from "../kit/keys.ts";
import type { Records } from "../kit/records.ts";
import { Blocks } from "./blocks.ts";
import { Pane, type StoredPane } from "./pane.ts";

const cacheBytesMax = 16 * 1024 * 1024;

const listingsMax = 16;
const prefixOf = (fold: string) => `pane/${fold}/`;

interface Cached {
  pane: Pane;
  /** As last added to the total. */
  weight: number;
}

/** The panes of one set of queries: in storage, behind a bounded cache that holds changes back until `flush`. */
export class Panes {
  readonly blocks = new Blocks();
  readonly #records: Records;
  readonly #querySet: QuerySet;
  /** By storage key, least recently used first. */
  readonly #cache = new Map<string, Cached>();
  readonly #unwritten = new Set<string>();
  /** Answers of `starts`, since all the queries of a fold ask the same in turn. */
  readonly #listings = new Map<string, readonly number[]>();
  #weight = 0;
  #spilled = false;

  constructor(records: Records, querySet: QuerySet) {
    this.#records = records;
    this.#querySet = querySet;
  }

  /**
   * A changed pane had to be written to make room. Storage is then ahead of the last checkpoint, and the owner must
   * make one before its next await.
   */
  get spilled(): boolean {
    return this.#spilled;
  }

  get(fold: string, start: number): Pane {
    return this.#use(fold, start).pane;
  }

  add(fold: string, start: number, partial: Partial): void {
    const cached = this.#use(fold, start);
    cached.pane.add(partial);
    for (const query of this.#querySet.folds.get(fold)!.queries) this.blocks.paneChanged(query, start);
    this.#unwritten.add(prefixOf(fold) + sortable(start));
    this.#listings.clear();
    this.#reweigh(cached);
  }

  /** The starts of a fold's panes in [from, to), in order. */
  starts(
    fold: string,
    from: number,
    to: number,
    options: { limit?: number; reverse?: boolean } = {},
  ): readonly number[] {
    const question = [fold, from, to, options.limit, options.reverse].join();
    const known = this.#listings.get(question);
    if (known) return known;
    const range = between(prefixOf(fold), from, to);
    const keys = new Set(this.#records.keys(range, options));
    for (const key of this.#unwritten) if (key >= range.from && key < range.to) keys.add(key);
    const starts = Array.from(keys, numberEnding)
      .sort((left, right) => (options.reverse ? right - left : left - right))
      .slice(0, options.limit);
    if (this.#listings.size === listingsMax) this.#listings.clear();
    this.#listings.set(question, starts);
    return starts;
  }

  flush(): void {
    for (const key of this.#unwritten) this.#write(key);
    this.#spilled = false;
  }

  /** Drops a fold's panes that start before `time`, and returns the last one's start. Only after `flush`. */
  dropBefore(fold: string, time: number): number | undefined {
    const range = before(prefixOf(fold), time);
    const last = this.#records.last(range);
    if (last === undefined) return undefined;
    this.#records.deleteRange(range);
    this.#listings.clear();
    for (const key of this.#cache.keys()) if (key >= range.from && key < range.to) this.#evict(key);
    return numberEnding(last);
  }

  dropFold(fold: string): void {
    this.#records.deleteRange(under(prefixOf(fold)));
    this.#listings.clear();
  }

  #use(foldId: string, start: number): Cached {
    const key = prefixOf(foldId) + sortable(start);
    let cached = this.#cache.get(key);
    if (!cached) {
      const fold = this.#querySet.folds.get(foldId)!;
      const stored = this.#records.get<StoredPane>(key);
      cached = { pane: stored ? Pane.restore(stored, fold, this.#querySet.foldsVersion) : new Pane(fold), weight: 0 };
    }
    this.#cache.delete(key);
    this.#cache.set(key, cached);
    this.#reweigh(cached);
    return cached;
  }

  /** `cached` is the most recently used, and stays whatever it weighs. */
  #reweigh(cached: Cached): void {
    const { weight } = cached.pane;
    this.#weight += weight - cached.weight;
    cached.weight = weight;
    for (const key of this.#cache.keys()) {
      if (this.#weight <= cacheBytesMax || this.#cache.size === 1) return;
      if (this.#unwritten.has(key)) {
        this.#write(key);
        this.#spilled = true;
      }
      this.#evict(key);
    }
  }

  #write(key: string): void {
    this.#records.put(key, this.#cache.get(key)!.pane.store(this.#querySet.foldsVersion));
    this.#unwritten.delete(key);
  }

  #evict(key: string): void {
    this.#weight -= this.#cache.get(key)!.weight;
    this.#cache.delete(key);
  }
}
