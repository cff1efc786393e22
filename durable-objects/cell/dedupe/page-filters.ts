import { BloomFilter } from "../../../core/batch/bloom-filter.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import { bytesOf, entryBytes } from "../../../runtime/cache/weight.ts";
import { IdentityList, listBytes } from "./identity-list.ts";

/** A full page's filter takes 8 KiB. Past this many filters, the earliest page's is dropped. */
const filtersMax = 1024;
const cacheKey = "filters";

/** A page's range and Bloom filter, which answer most look-ups of absent identities without reading the page. */
export class PageFilter {
  readonly key: string;
  /** The page's first identity and its last. */
  readonly ends = new IdentityList(2);
  readonly bloom: BloomFilter;
  readonly bytes: number;

  /** The page is `list[from, to)`. */
  constructor(key: string, list: IdentityList, from: number, to: number) {
    this.key = key;
    this.ends.pushFrom(list, from);
    this.ends.pushFrom(list, to - 1);
    this.bloom = new BloomFilter(to - from);
    for (let index = from; index < to; index++) this.bloom.add(list.high(index), list.low(index));
    this.bytes = bytesOf(key) + 2 * listBytes + this.bloom.byteLength;
  }
}

/** The filters of some stored pages, in page order. They are one cache entry, so they are evicted together. */
export class PageFilters {
  readonly #cache = new Cache<PageFilter[]>();

  /** The first filter that ends at or after the identity. A page with no filter may come before it. */
  from(time: number, high: number, low: number): PageFilter | undefined {
    const filters = this.#filters;
    return filters[search(filters, time, high, low)];
  }

  add(filter: PageFilter): void {
    const { ends } = filter;
    const filters = this.#filters;
    filters.splice(search(filters, ends.time(1), ends.high(1), ends.low(1)), 0, filter);
    if (filters.length > filtersMax) filters.shift();
    this.#keep(filters);
  }

  /** False if that page had no filter. */
  remove(key: string): boolean {
    const filters = this.#filters;
    const index = filters.findIndex((filter) => filter.key === key);
    if (index >= 0) this.#keep(filters.toSpliced(index, 1));
    return index >= 0;
  }

  /** Drops the filters of the pages whose identities are all before `time`. */
  forget(time: number): void {
    this.#keep(this.#filters.filter(({ ends }) => ends.time(1) >= time));
  }

  get #filters(): PageFilter[] {
    return this.#cache.get(cacheKey) ?? [];
  }

  #keep(filters: PageFilter[]): void {
    const bytes = filters.reduce((sum, filter) => sum + filter.bytes, entryBytes);
    if (filters.length > 0) this.#cache.set(cacheKey, filters, bytes);
    else this.#cache.delete(cacheKey);
  }
}

function search(filters: PageFilter[], time: number, high: number, low: number): number {
  let [from, to] = [0, filters.length];
  while (from < to) {
    const middle = (from + to) >>> 1;
    if (filters[middle]!.ends.compare(1, time, high, low) < 0) from = middle + 1;
    else to = middle;
  }
  return from;
}
