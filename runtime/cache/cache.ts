import { LRUCache } from "lru-cache";

/** The platform's 128 MB is for each isolate, and any number of objects may share one. So all caches share this. */
export const cacheBytesMax = 32 * 1024 * 1024;

interface Entry<Value> {
  readonly siblings: Map<string, Entry<Value>>;
  readonly key: string;
  readonly value: Value;
}

/** Every cache's entries. Those of an object that has gone are never used again, so they are the first to leave. */
const pool = new LRUCache<Entry<unknown>, true>({
  maxSize: cacheBytesMax,
  dispose: (_, entry) => entry.siblings.delete(entry.key),
});

/** Values that can be read or made again. Any of them may be dropped whenever any cache of the isolate is added to. */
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
