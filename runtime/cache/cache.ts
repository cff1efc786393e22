import { LRUCache } from "lru-cache";

/** One budget for all caches, since the platform's 128 MB is per isolate and any number of objects may share one. */
export const cacheBytesMax = 32 * 1024 * 1024;

interface Entry<Value> {
  readonly siblings: Map<string, Entry<Value>>;
  readonly key: string;
  readonly value: Value;
}

/** The entries of every cache. An evicted object's entries are never read again, so they age out first. */
const pool = new LRUCache<Entry<unknown>, true>({
  maxSize: cacheBytesMax,
  dispose: (_, entry) => entry.siblings.delete(entry.key),
});

/** A cache of values that can be read or computed again. Adding to any cache in the isolate may evict any of them. */
export class Cache<Value> {
  readonly #entries = new Map<string, Entry<Value>>();

  /** What all the caches of this isolate hold. */
  static get bytes(): number {
    return pool.calculatedSize;
  }

  get(key: string): Value | undefined {
    const entry = this.#entries.get(key);
    if (entry) pool.get(entry);
    return entry?.value;
  }

  /** `bytes` is roughly what the value takes in memory. One that is larger than the whole budget is not kept. */
  set(key: string, value: Value, bytes: number): void {
    this.delete(key);
    if (bytes > cacheBytesMax) return;
    const entry = { siblings: this.#entries, key, value };
    this.#entries.set(key, entry);
    pool.set(entry, true, { size: Math.max(1, Math.ceil(bytes)) });
  }

  delete(key: string): void {
    const entry = this.#entries.get(key);
    if (entry) pool.delete(entry);
  }

  /** Drops the entries whose keys pass the test, or all. */
  clear(test: (key: string) => boolean = () => true): void {
    for (const key of this.#entries.keys()) if (test(key)) this.delete(key);
  }
}
