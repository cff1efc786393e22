import type { Batch } from "../batch/batch.ts";
import type { KeyHashes, MarksState, RangeMarks } from "../protocol/data/marks.ts";
import { packTimes, unpackTimes } from "../protocol/data/marks.ts";
import { hashText } from "../protocol/hash.ts";
import { limits } from "../protocol/limits.ts";
import type { Region } from "../protocol/regions.ts";
import { regions } from "../protocol/regions.ts";
import { never } from "../protocol/time.ts";
import { bucketCount } from "../tree/slots.ts";

/** Past this many, a source that runs ahead marks its whole bucket. */
const sourcesMax = 1024;
/** Past this many, every key is taken to have been used. */
export const keysMax = 262_144;
/** How much later than a request its resend may be stamped: as long as keys are promised to last, and some skew. */
export const keyReachMs = limits.idempotencyMs + 60_000;

/** A key's hash and the region that it came from, as one number. */
export const keyMark = (hash: number, region: Region) => hash * regions.length + regions.indexOf(region);
export const hashOfKeyMark = (mark: number) => Math.floor(mark / regions.length);

/**
 * A small summary of a set of readings: the newest time in each bucket of sources, whatever the region, and the keys of
 * the requests that had no times. A reading that it does not cover is certainly not in the set. Marks only rise.
 */
export class Marks {
  #floor = -never;
  readonly #buckets = new Map<number, number>();
  readonly #sources = new Map<number, number>();
  #keys = { hashes: new Set<number>(), until: -never, anyUntil: -never };
  #newest = -never;

  constructor(state?: MarksState) {
    if (state) this.merge(state);
  }

  get state(): MarksState {
    const { hashes, until, anyUntil } = this.#keys;
    return {
      floor: this.#floor > -never ? this.#floor : undefined,
      buckets: packTimes(this.#buckets),
      sources: packTimes(this.#sources),
      keys: until > -never ? { hashes: [...hashes], until, anyUntil } : undefined,
    };
  }

  /** No time is marked that is later than this. */
  get newest(): number {
    return this.#newest;
  }

  /** Whether the set may hold this reading. `key` is as in an `Origin`. */
  covers(batch: Batch, row: number, key: number | undefined): boolean {
    const time = batch.times[row]!;
    // A resend under a key is stamped anew, so only the key can tell.
    if (key !== undefined && batch.stamped[row] === 1) return this.#coversKey(key, time);
    if (time > this.#newest) return false;
    const hash = hashText(batch.source(row));
    const marks = [this.#floor, this.#buckets.get(hash % bucketCount), this.#sources.get(hash)];
    return marks.some((mark) => mark !== undefined && time <= mark);
  }

  /** Adds a range's times, and leaves its keys to `addKeys`. */
  addTimes({ slots, ahead }: RangeMarks): void {
    for (const [slot, time] of unpackTimes(slots)) this.#raise(this.#buckets, slot % bucketCount, time);
    for (const [, hash, time] of ahead) this.#markSource(hash, time);
  }

  addKeys({ hashes, until, anyUntil }: KeyHashes): void {
    const keys = this.#keys;
    for (const hash of hashes) keys.hashes.add(hash);
    keys.until = Math.max(keys.until, until);
    keys.anyUntil = Math.max(keys.anyUntil, anyUntil);
    if (keys.hashes.size > keysMax) this.#keys = { hashes: new Set(), until: keys.until, anyUntil: keys.until };
  }

  merge({ floor = -never, buckets, sources, keys }: MarksState): void {
    this.#floor = Math.max(this.#floor, floor);
    this.#newest = Math.max(this.#newest, floor);
    for (const [bucket, time] of unpackTimes(buckets)) this.#raise(this.#buckets, bucket, time);
    for (const [hash, time] of unpackTimes(sources)) this.#markSource(hash, time);
    if (keys) this.addKeys(keys);
  }

  /**
   * Frees the keys that no resend can have any more, and gives the sources that are no longer ahead to their buckets.
   */
  tidy(now: number): void {
    if (this.#keys.until < now - keyReachMs) this.#keys = { hashes: new Set(), until: -never, anyUntil: -never };
    for (const [hash, time] of this.#sources) {
      if (time > now) continue;
      this.#sources.delete(hash);
      this.#raise(this.#buckets, hash % bucketCount, time);
    }
  }

  /** For a set that has lost all its readings from before `time`. */
  dropBefore(time: number): void {
    for (const marks of [this.#buckets, this.#sources])
      for (const [key, mark] of marks) if (mark < time) marks.delete(key);
  }

  #coversKey(key: number, time: number): boolean {
    const { hashes, until, anyUntil } = this.#keys;
    return time <= anyUntil || (time <= until && hashes.has(key));
  }

  #markSource(hash: number, time: number): void {
    if (this.#sources.size < sourcesMax || this.#sources.has(hash)) this.#raise(this.#sources, hash, time);
    else this.#raise(this.#buckets, hash % bucketCount, time);
  }

  #raise(marks: Map<number, number>, key: number, time: number): void {
    if (time > (marks.get(key) ?? -never)) marks.set(key, time);
    if (time > this.#newest) this.#newest = time;
  }
}
