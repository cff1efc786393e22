import { idleKey } from "../../runtime/alarm.ts";
import { inlineBytesMax, type KeyRange } from "../../runtime/port.ts";
import { type BilledStore, usageKey } from "../../runtime/usage-meter.ts";

const valueBytesMax = 2_000_000;

/**
 * The port's store, in memory. It enforces the platform's limit on values and counts rows as the platform bills them.
 */
export class MemoryStore implements BilledStore {
  /** Rows that the platform would bill. */
  rowsWritten = 0;
  bytes = 0;
  readonly #values = new Map<string, Uint8Array>();
  readonly #keys: string[] = [];
  readonly #undo: [key: string, value: Uint8Array | undefined][] = [];

  get size(): number {
    return this.#keys.length;
  }

  get(key: string): Uint8Array | undefined {
    return this.#values.get(key)?.slice();
  }

  put(key: string, value: Uint8Array): void {
    if (value.length > valueBytesMax) throw new Error(`${key} has ${value.length} bytes, which no row can hold.`);
    if (key !== usageKey && key !== idleKey && !/^[ -~]+$/.test(key))
      throw new Error(`The key ${JSON.stringify(key)} is not ASCII.`);
    this.#write(key, value.slice());
  }

  keys({ from, to }: KeyRange, { limit = Number.POSITIVE_INFINITY, reverse = false } = {}): string[] {
    const [start, end] = [this.#indexOf(from), this.#indexOf(to)];
    return reverse
      ? this.#keys.slice(Math.max(start, end - limit), end).reverse()
      : this.#keys.slice(start, Math.min(end, start + limit));
  }

  delete(range: KeyRange): void {
    for (const key of this.keys(range, { reverse: true })) this.#write(key, undefined);
  }

  commit(): void {
    this.#undo.length = 0;
  }

  rollBack(): void {
    for (const [key, value] of this.#undo.splice(0).reverse()) this.#set(key, value);
  }

  #write(key: string, value: Uint8Array | undefined): void {
    const old = this.#values.get(key);
    const large = (bytes: Uint8Array | undefined) => Number((bytes?.length ?? 0) > inlineBytesMax);
    this.rowsWritten += 1 + large(old) + large(value);
    this.#undo.push([key, old]);
    this.#set(key, value);
  }

  #set(key: string, value: Uint8Array | undefined): void {
    const old = this.#values.get(key);
    this.bytes += (value?.length ?? 0) - (old?.length ?? 0);
    if (value) this.#values.set(key, value);
    else this.#values.delete(key);
    if (value && !old) this.#keys.splice(this.#indexOf(key), 0, key);
    if (old && !value) this.#keys.splice(this.#indexOf(key), 1);
  }

  /** Returns the index of the first key that is not before `key`. */
  #indexOf(key: string): number {
    let [from, to] = [0, this.#keys.length];
    while (from < to) {
      const middle = (from + to) >>> 1;
      if (this.#keys[middle]! < key) from = middle + 1;
      else to = middle;
    }
    return from;
  }
}
