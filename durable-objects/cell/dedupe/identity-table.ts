import { bytesOf } from "../../../runtime/cache/weight.ts";
import { IdentityList } from "./identity-list.ts";

/** Each span of this many ms has a hash table. Spans wrap around, so scattered times never need more tables. */
const spanMs = 2;
const spanCount = 256;

interface Span {
  count: number;
  /** Open addressing, at most half full. A slot holds an index into the list plus one, or 0. */
  slots: Uint32Array;
}

/**
 * A set of identities in memory, with a hash table for each short span of time. A live stream's readings fall in a few
 * tables, which stay in the CPU cache. One large table would miss that cache at every probe.
 */
export class IdentityTable {
  readonly list = new IdentityList();
  readonly #spans: (Span | undefined)[] = new Array(spanCount).fill(undefined);

  get byteLength(): number {
    return this.#spans.reduce((bytes, span) => bytes + (span ? bytesOf(span) : 8), this.list.byteLength);
  }

  has(other: IdentityList, index: number): boolean {
    const span = this.#spans[spanOf(other, index)];
    return span !== undefined && span.slots[this.#slotOf(span.slots, other, index)] !== 0;
  }

  /** False if the identity was already there. */
  add(other: IdentityList, index: number): boolean {
    const number = spanOf(other, index);
    this.#spans[number] ??= { count: 0, slots: new Uint32Array(4) };
    const span = this.#spans[number];
    const slot = this.#slotOf(span.slots, other, index);
    if (span.slots[slot] !== 0) return false;
    this.list.pushFrom(other, index);
    span.slots[slot] = this.list.length;
    if (++span.count * 2 > span.slots.length) this.#grow(span);
    return true;
  }

  /** Keeps the list's memory for reuse. */
  clear(): void {
    this.list.clear();
    this.#spans.fill(undefined);
  }

  /** The slot that holds this identity, or the empty one where it belongs. */
  #slotOf(slots: Uint32Array, other: IdentityList, index: number): number {
    const mask = slots.length - 1;
    for (let slot = other.low(index) & mask; ; slot = (slot + 1) & mask) {
      const held = slots[slot]!;
      if (held === 0 || this.list.compareWith(held - 1, other, index) === 0) return slot;
    }
  }

  #grow(span: Span): void {
    const slots = new Uint32Array(span.slots.length * 8);
    for (let slot = 0; slot < span.slots.length; slot++) {
      const held = span.slots[slot]!;
      if (held !== 0) slots[this.#slotOf(slots, this.list, held - 1)] = held;
    }
    span.slots = slots;
  }
}

function spanOf(list: IdentityList, index: number): number {
  return Math.floor(list.time(index) / spanMs) & (spanCount - 1);
}
