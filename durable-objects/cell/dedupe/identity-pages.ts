import { hex32 } from "../../../core/protocol/hash.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import { weigh } from "../../../runtime/cache/weight.ts";
import { before, sortable, under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { IdentityList, listBytes } from "./identity-list.ts";
import { PageFilter, PageFilters } from "./page-filters.ts";

const prefix = "identity/";
const everyPage = under(prefix);
/** A page takes 64 KiB in memory, and about half that in storage. */
export const pageLengthMax = 4096;

/** A page's key is its last identity, so an identity belongs on the first page whose key is at or after its own. */
const keyOf = (time: number, high: number, low: number) => `${prefix}${sortable(time)}/${hex32(high)}${hex32(low)}`;
const keyAt = (list: IdentityList, index: number) => keyOf(list.time(index), list.high(index), list.low(index));

/** Identities in storage, as sorted pages that do not overlap: a look-up reads one page at most. */
export class IdentityPages {
  readonly #records: Records;
  readonly #cache = new Cache<IdentityList>();
  /** Only pages that have been searched get a filter. Readings that arrive in time order need none. */
  readonly #filters = new PageFilters();
  #newest: number;
  /** No stored identity has an earlier time. Undefined until it is needed. */
  #oldest: number | undefined;

  constructor(records: Records) {
    this.#records = records;
    const key = records.last(everyPage);
    const page = key === undefined ? undefined : this.#load(key);
    this.#newest = page ? page.time(page.length - 1) : Number.NEGATIVE_INFINITY;
  }

  /** No stored identity has a later time. */
  get newest(): number {
    return this.#newest;
  }

  get several(): boolean {
    return this.#records.keys(everyPage, { limit: 2 }).length > 1;
  }

  has(time: number, high: number, low: number): boolean {
    if (time > this.#newest || time < this.#oldestTime()) return false;
    const filter = this.#filters.from(time, high, low);
    const covering = filter?.ends.spans(time, high, low) ? filter : undefined;
    if (covering && !covering.bloom.mayHold(high, low)) return false;
    const key = covering?.key ?? this.#records.first({ from: keyOf(time, high, low), to: everyPage.to });
    if (key === undefined) return false;
    const page = this.#load(key);
    if (key !== filter?.key) this.#filters.add(new PageFilter(key, page, 0, page.length));
    return page.compare(page.search(time, high, low), time, high, low) === 0;
  }

  /** `added` must be sorted. Only the pages that it falls on are rewritten. */
  insert(added: IdentityList): void {
    if (this.#oldest !== undefined && added.length > 0) this.#oldest = Math.min(this.#oldest, added.time(0));
    for (let next = 0; next < added.length; ) {
      const holder = this.#records.first({ from: keyAt(added, next), to: everyPage.to });
      const key = holder ?? this.#records.last(everyPage);
      const page = key === undefined ? new IdentityList() : this.#load(key);
      const merged = new IdentityList(page.length + (holder === undefined ? added.length - next : page.length));
      for (let index = 0; index < page.length; index++) {
        while (next < added.length && added.compareWith(next, page, index) < 0) merged.pushFrom(added, next++);
        if (next < added.length && added.compareWith(next, page, index) === 0) next++;
        merged.pushFrom(page, index);
      }
      if (holder === undefined) {
        merged.pushRange(added, next, added.length);
        next = added.length;
      }
      const hadFilter = key !== undefined && this.#remove(key);
      this.#write(merged, hadFilter);
    }
  }

  /** The pages in order, up to the current last one. If pages are rewritten meanwhile, identities may repeat. */
  *all(): Generator<IdentityList> {
    const last = this.#records.last(everyPage);
    for (let key = this.#records.first(everyPage); key !== undefined; ) {
      yield IdentityList.unpacked(this.#records.read(key)!);
      key = key < last! ? this.#records.first({ from: `${key}!`, to: everyPage.to }) : undefined;
    }
  }

  /** Drops the pages whose identities are all before `time`. */
  forget(time: number): void {
    this.#records.deleteRange(before(prefix, time));
    this.#cache.clear();
    this.#filters.forget(time);
    if (this.#oldest !== undefined && this.#oldest < time) this.#oldest = undefined;
  }

  /** Saves a backlog from searching storage for each of its readings. */
  #oldestTime(): number {
    if (this.#oldest !== undefined) return this.#oldest;
    const key = this.#records.first(everyPage);
    this.#oldest = key === undefined ? Number.POSITIVE_INFINITY : this.#load(key).time(0);
    return this.#oldest;
  }

  #load(key: string): IdentityList {
    const cached = this.#cache.get(key);
    if (cached) return cached;
    const page = IdentityList.unpacked(this.#records.read(key)!);
    this.#cache.set(key, page, weigh(key, null) + listBytes + page.byteLength);
    return page;
  }

  /** Returns whether the page had a filter. */
  #remove(key: string): boolean {
    this.#records.delete(key);
    this.#cache.delete(key);
    return this.#filters.remove(key);
  }

  /** Cuts the list into pages of equal length, so that none is nearly empty. */
  #write(list: IdentityList, withFilters: boolean): void {
    const pageLength = Math.ceil(list.length / Math.ceil(list.length / pageLengthMax));
    for (let from = 0; from < list.length; from += pageLength) {
      const to = Math.min(list.length, from + pageLength);
      const { value, bytes } = list.packed(from, to);
      const key = keyAt(list, to - 1);
      this.#records.add(key, value, bytes);
      if (withFilters) this.#filters.add(new PageFilter(key, list, from, to));
    }
    this.#newest = Math.max(this.#newest, list.time(list.length - 1));
  }
}
