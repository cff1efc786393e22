import type { Batch } from "../../core/batch/batch.ts";
import type { Records } from "../kit/records.ts";
import { IdentityList } from "./identity-list.ts";
import { IdentityPages } from "./identity-pages.ts";

const initialSlots = 256;

/**
 * The readings that a leaf has accepted, as far as needed to know them again. Recent ones are in a hash table, and are
 * durable because their batches are still in the log; `flush` moves them to pages so that the log can be trimmed.
 */
export class Identities {
  readonly #pages: IdentityPages;
  #recent = new IdentityList();
  /** Open addressing, at most half full. A slot holds an index into `#recent` plus one, or 0. */
  #slots = new Uint32Array(initialSlots);

  constructor(records: Records) {
    this.#pages = new IdentityPages(records);
  }

  get recentCount(): number {
    return this.#recent.length;
  }

  /** The newest time in storage, if there is enough there to be worth waking up to drop. */
  get bulkThrough(): number | undefined {
    return this.#pages.several ? this.#pages.newest : undefined;
  }

  has(batch: Batch, row: number): boolean {
    const time = Math.floor(batch.times[row]!);
    const high = batch.identities[row * 2]!;
    const low = batch.identities[row * 2 + 1]!;
    return this.#slots[this.#slotOf(time, high, low)] !== 0 || this.#pages.has(time, high, low);
  }

  add(batch: Batch, row: number): void {
    const time = Math.floor(batch.times[row]!);
    const high = batch.identities[row * 2]!;
    const low = batch.identities[row * 2 + 1]!;
    const slot = this.#slotOf(time, high, low);
    if (this.#slots[slot] !== 0) return;
    this.#recent.push(time, high, low);
    this.#slots[slot] = this.#recent.length;
    if (this.#recent.length * 2 > this.#slots.length) this.#grow();
  }

  /** Stores the recent identities, and may forget any whose time is before `keepFrom`. */
  flush(keepFrom: number): void {
    this.#pages.forget(keepFrom);
    this.#pages.insert(this.#recent.sorted(keepFrom));
    this.#recent = new IdentityList();
    this.#slots.fill(0);
  }

  /** The slot that holds this identity, or the empty one where it belongs. */
  #slotOf(time: number, high: number, low: number): number {
    const mask = this.#slots.length - 1;
    for (let slot = low & mask; ; slot = (slot + 1) & mask) {
      const held = this.#slots[slot]!;
      if (held === 0 || this.#recent.compare(held - 1, time, high, low) === 0) return slot;
    }
  }

  #grow(): void {
    const recent = this.#recent;
    this.#slots = new Uint32Array(this.#slots.length * 2);
    for (let index = 0; index < recent.length; index++) {
      this.#slots[this.#slotOf(recent.time(index), recent.high(index), recent.low(index))] = index + 1;
    }
  }
}
