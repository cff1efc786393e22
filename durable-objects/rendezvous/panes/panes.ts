import { hullOf, type Spans, type TimeSpan, within } from "../../../core/archive/spans.ts";
import { PartialAggregate } from "../../../core/folds/partial-aggregate.ts";
import type { PaneSet, Query, QuerySet, SharedFold } from "../../../core/folds/query-set.ts";
import { getOrCreate } from "../../../core/lists.ts";
import { spanOfPane } from "../../../core/windows/bounds.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import { weigh } from "../../../runtime/cache/weight.ts";
import { before, between, numberEnding, sortable, under } from "../../../runtime/storage/keys.ts";
import { Blocks } from "./blocks.ts";
import { Pane, type StoredPane } from "./pane.ts";
import type { PaneStore } from "./pane-store.ts";

/** Changes to a stored pane of more characters than this are appended, until they are as large as the pane. */
const appendFromCharacters = 256 * 1024;

export const prefixOf = (id: string) => `pane/${id}/`;
const keyOf = (set: PaneSet, start: number) => prefixOf(set.id) + sortable(start);

/** What a scan found in a span. A pane with no readings is left out. */
export interface ScannedPanes {
  span: TimeSpan;
  panes: { start: number; partial: string }[];
}

/** The partials that parcels have added to a pane since the last checkpoint, still encoded. */
interface Unwritten {
  set: PaneSet;
  start: number;
  partials: string[];
}

/**
 * A stream's panes. A pane is its stored record plus its unwritten partials, so it can be evicted from the cache at any
 * time, and applying a parcel never has to read one.
 *
 * Format 1 kept one pane for a whole fold, under the fold's id. Those are read as further layers until they expire.
 */
export class Panes {
  readonly blocks: Blocks;
  readonly #store: PaneStore;
  /** This and `#unwritten` are by storage key. */
  readonly #cache = new Cache<Pane>();
  readonly #unwritten = new Map<string, Unwritten>();
  /** The results of `starts`, since each turn asks the same for every query. */
  readonly #listings = new Cache<readonly number[]>();
  /** By fold id, whether any panes of format 1 are left. */
  readonly #hasFoldPanes = new Map<string, boolean>();
  /** The panes that are being scanned, and by start what parcels have added to them since the scan's cut. */
  #rebuild: { set: PaneSet; span: TimeSpan; added: Map<number, Pane> } | undefined;

  constructor(store: PaneStore) {
    this.#store = store;
    this.blocks = new Blocks(store);
  }

  /** The pane is valid until the next `add`. */
  get(set: PaneSet, start: number): Pane {
    const key = keyOf(set, start);
    let pane = this.#cache.get(key);
    if (!pane) {
      pane = new Pane(set, [...this.#storedLayers(key), ...this.#unwrittenLayers(key)]);
      this.#cache.set(key, pane, pane.weight);
    }
    return pane;
  }

  /** The layers of one pane that count for a query. */
  layersFor(query: Query, set: PaneSet, start: number): PartialAggregate[] {
    const ofFold = this.#prefixesOf(set).length > 1 ? this.#storedLayers(prefixOf(set.fold) + sortable(start)) : [];
    return [new Pane(set, ofFold), this.get(set, start)].flatMap((pane) => pane.layersFor(query));
  }

  add(fold: SharedFold, start: number, text: string): void {
    let decoded: PartialAggregate | undefined;
    const partial = () => (decoded ??= PartialAggregate.decode(text));
    for (const set of fold.paneSets) {
      const key = keyOf(set, start);
      let pane = this.#cache.get(key);
      if (!this.#unwritten.has(key)) {
        this.#unwritten.set(key, { set, start, partials: [] });
        this.#listings.clear();
        if (!pane && this.#store.records.first({ from: key, to: `${key}!` }) === undefined) pane = new Pane(set);
      }
      this.#unwritten.get(key)!.partials.push(text);
      pane?.add(partial());
      if (pane) this.#cache.set(key, pane, pane.weight);
      for (const query of set.queries) this.blocks.add(query, start, partial);
      this.#setAside(set, start, partial);
    }
  }

  /** The starts of a set's panes in [from, to), in order. */
  starts(
    set: PaneSet,
    from: number,
    to: number,
    options: { limit?: number; reverse?: boolean } = {},
  ): readonly number[] {
    const listingKey = [set.id, from, to, options.limit, options.reverse].join();
    const known = this.#listings.get(listingKey);
    if (known) return known;
    const keys = this.#prefixesOf(set).flatMap((prefix) =>
      this.#store.records.keys(between(prefix, from, to), options),
    );
    const found = new Set(keys.map(numberEnding));
    for (const each of this.#unwritten.values())
      if (each.set.id === set.id && each.start >= from && each.start < to) found.add(each.start);
    const starts = [...found]
      .sort((left, right) => (options.reverse ? right - left : left - right))
      .slice(0, options.limit);
    this.#listings.set(listingKey, starts, weigh(listingKey, starts));
    return starts;
  }

  bytesOfSet({ id }: PaneSet): number {
    return this.#store.bytes[prefixOf(id)] ?? 0;
  }

  /** The bytes that a query's panes and blocks take in storage. */
  bytesOf(query: Query): number {
    return (this.#store.bytes[prefixOf(query.paneSet)] ?? 0) + this.blocks.bytesOf(query);
  }

  get bytes(): number {
    return Object.values(this.#store.bytes).reduce((sum, bytes) => sum + bytes, 0);
  }

  flush(): void {
    for (const [key, { set, start }] of this.#unwritten) {
      const [first, ...appended] = this.#storedLayers(key);
      const added = this.#unwrittenLayers(key);
      const characters = [...appended, ...added].reduce((sum, { partial }) => sum + partial.length, 0);
      const appends = first && first.partial.length > Math.max(appendFromCharacters, characters);
      const layers = appends
        ? [first, ...appended, ...new Pane(set, added).stored.layers]
        : this.get(set, start).stored.layers;
      this.#store.put(prefixOf(set.id), key, { layers } satisfies StoredPane);
      this.#unwritten.delete(key);
    }
  }

  /** After `flush`, drops a set's panes in a span. Returns the span of those that there were. */
  drop(set: PaneSet, span: TimeSpan): TimeSpan | null {
    const { records } = this.#store;
    const spans = this.#prefixesOf(set).map((prefix) => {
      const range = between(prefix, span.from, span.to);
      const first = records.first(range);
      return first === undefined
        ? null
        : { from: numberEnding(first), to: spanOfPane(set.plan.window, numberEnding(records.last(range)!)).to };
    });
    const dropped = hullOf(spans);
    if (dropped) this.#erase(set, dropped);
    return dropped;
  }

  /** Drops a fold's panes of format 1 that start before `time`. */
  dropOfFold({ id }: SharedFold, time: number): void {
    if (this.#hasFoldPanes.get(id) === false) return;
    this.#store.delete(prefixOf(id), before(prefixOf(id), time));
    this.#hasFoldPanes.delete(id);
    this.#listings.clear();
  }

  /** From now on, sets aside what is added to these panes. A scan of all that came before is to go under it. */
  beginRebuild(set: PaneSet, span: TimeSpan): void {
    this.#rebuild = { set, span, added: new Map() };
  }

  /** The scan under way is of no use, if it is of any of these times. */
  cancelRebuild(spans: Spans): void {
    if (this.#rebuild && within(spans, this.#rebuild.span).length > 0) this.#rebuild = undefined;
  }

  /**
   * After `flush`, replaces the panes in the scanned span by the scan's and what has been added since it began. Returns
   * their set, or undefined if the rebuild was cancelled.
   */
  finishRebuild(scanned: ScannedPanes | undefined): PaneSet | undefined {
    const rebuild = this.#rebuild;
    this.#rebuild = undefined;
    if (!rebuild || !scanned) return undefined;
    const { set, added } = rebuild;
    const { from, to } = scanned.span;
    const since = set.queries.at(-1)!.layer;
    const layers = new Map<number, StoredPane["layers"]>(
      scanned.panes.map(({ start, partial }) => [start, [{ since, partial }]]),
    );
    for (const [start, pane] of added)
      if (from <= start && start < to) layers.set(start, [...(layers.get(start) ?? []), ...pane.stored.layers]);
    this.#erase(set, scanned.span);
    for (const [start, each] of layers)
      this.#store.put(prefixOf(set.id), keyOf(set, start), { layers: each } satisfies StoredPane);
    return set;
  }

  /** Frees what only the removed queries used. Queries that the change does not touch keep their cached panes. */
  changeQueries(previous: QuerySet, current: QuerySet): void {
    const membersOf = (set: PaneSet | undefined) =>
      set && [set.groupsMax, ...set.queries.map(({ since }) => since)].join();
    for (const set of previous.paneSets.values()) {
      const next = current.paneSets.get(set.id);
      if (membersOf(set) === membersOf(next)) continue;
      // A scan is as good for the set's new members, unless they have another limit on groups.
      if (this.#rebuild?.set.id === set.id)
        this.#rebuild =
          next?.kind !== "layered" && next?.groupsMax === set.groupsMax ? { ...this.#rebuild, set: next } : undefined;
      this.#cache.clear((key) => key.startsWith(prefixOf(set.id)));
      for (const query of set.queries) {
        const stays = next?.groupsMax === set.groupsMax && next.queries.some(({ since }) => since === query.since);
        if (!stays) this.blocks.erase(query);
      }
      for (const [key, unwritten] of this.#unwritten) {
        if (unwritten.set.id !== set.id) continue;
        if (next) unwritten.set = next;
        else this.#unwritten.delete(key);
      }
      if (!next) this.#store.erase(prefixOf(set.id));
    }
    for (const fold of previous.folds.keys()) if (!current.folds.has(fold)) this.#store.erase(prefixOf(fold));
    this.#listings.clear();
  }

  #setAside(set: PaneSet, start: number, partial: () => PartialAggregate): void {
    const rebuild = this.#rebuild;
    if (rebuild?.set.id === set.id && rebuild.span.from <= start && start < rebuild.span.to)
      getOrCreate(rebuild.added, start, () => new Pane(set)).add(partial());
  }

  #erase(set: PaneSet, span: TimeSpan): void {
    const range = between(prefixOf(set.id), span.from, span.to);
    this.#store.delete(prefixOf(set.id), range);
    this.#cache.clear((key) => key >= range.from && key < range.to);
    this.#listings.clear();
    for (const query of set.queries) this.blocks.drop(query, span);
  }

  #prefixesOf({ id, kind, fold }: PaneSet): string[] {
    if (kind !== "layered") return [prefixOf(id)];
    if (!this.#hasFoldPanes.has(fold))
      this.#hasFoldPanes.set(fold, this.#store.records.first(under(prefixOf(fold))) !== undefined);
    return this.#hasFoldPanes.get(fold) ? [prefixOf(id), prefixOf(fold)] : [prefixOf(id)];
  }

  #storedLayers(key: string): StoredPane["layers"] {
    return this.#store.records.get<StoredPane>(key)?.layers ?? [];
  }

  #unwrittenLayers(key: string): StoredPane["layers"] {
    const unwritten = this.#unwritten.get(key);
    return unwritten?.partials.map((partial) => ({ since: unwritten.set.queries.at(-1)!.layer, partial })) ?? [];
  }
}
