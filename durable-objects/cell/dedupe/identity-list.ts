import type { PackedIdentities } from "../../../core/protocol/messages/messages.ts";

/** The memory that an empty list takes. */
export const listBytes = 400;

/**
 * A list of identities, each a reading's time in whole ms and its 64-bit hash. They sort by time first, so that old
 * ones can be dropped by range and a live stream's new ones fall at the end.
 */
export class IdentityList {
  #times: Float64Array;
  #words: Uint32Array;
  #length = 0;

  constructor(room = 0) {
    this.#words = new Uint32Array(4 * room);
    this.#times = new Float64Array(this.#words.buffer);
  }

  get length(): number {
    return this.#length;
  }

  /** Includes unused capacity. */
  get byteLength(): number {
    return this.#words.byteLength;
  }

  time(index: number): number {
    return this.#times[index * 2]!;
  }

  high(index: number): number {
    return this.#words[index * 4 + 2]!;
  }

  low(index: number): number {
    return this.#words[index * 4 + 3]!;
  }

  /** Packs part of a sorted list for storage. Many readings share a ms, so times are stored as (step, count) pairs. */
  packed(from: number, to: number): PackedIdentities {
    const times: number[] = [];
    const hashes = new Uint32Array(2 * (to - from));
    for (let index = from; index < to; index++) {
      const step = this.time(index) - (index > from ? this.time(index - 1) : 0);
      if (index === from || step > 0) times.push(step, 0);
      times[times.length - 1]!++;
      hashes[2 * (index - from)] = this.high(index);
      hashes[2 * (index - from) + 1] = this.low(index);
    }
    return { value: times, bytes: new Uint8Array(hashes.buffer) };
  }

  static unpacked({ value: times, bytes }: PackedIdentities): IdentityList {
    const hashes = new Uint32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4);
    const list = new IdentityList(hashes.length / 2);
    for (let run = 0, time = 0; run < times.length; run += 2) {
      time += times[run]!;
      for (let left = times[run + 1]!; left > 0; left--)
        list.push(time, hashes[2 * list.length]!, hashes[2 * list.length + 1]!);
    }
    return list;
  }

  push(time: number, high: number, low: number): void {
    this.#reserve(this.#length + 1);
    this.#set(this.#length++, time, high, low);
  }

  clear(): void {
    this.#length = 0;
  }

  pushFrom(other: IdentityList, index: number): void {
    this.push(other.time(index), other.high(index), other.low(index));
  }

  pushRange(other: IdentityList, from: number, to: number): void {
    this.#reserve(this.#length + to - from);
    this.#words.set(other.#words.subarray(4 * from, 4 * to), 4 * this.#length);
    this.#length += to - from;
  }

  /** Negative, zero or positive as the identity at `index` is before, equal to or after the one given. */
  compare(index: number, time: number, high: number, low: number): number {
    return this.time(index) - time || this.high(index) - high || this.low(index) - low;
  }

  compareWith(index: number, other: IdentityList, otherIndex: number): number {
    return this.compare(index, other.time(otherIndex), other.high(otherIndex), other.low(otherIndex));
  }

  /**
   * A sorted copy, without the identities before `fromTime`. A comparison sort would be a leaf's largest cost. Hashes
   * are uniform, so this puts each identity at its estimated place, and an insertion sort fixes the few that are off.
   */
  sorted(fromTime: number): IdentityList {
    const places = this.#estimatedPlaces();
    const starts = new Uint32Array(places.length + 1);
    for (let index = 0; index < places.length; index++) starts[places[index]! + 1]!++;
    for (let place = 1; place < starts.length; place++) starts[place]! += starts[place - 1]!;
    const sorted = new IdentityList(this.#length);
    sorted.#length = this.#length;
    for (let index = 0; index < places.length; index++)
      sorted.#set(starts[places[index]!]!++, this.time(index), this.high(index), this.low(index));
    sorted.#sortByInsertion();
    sorted.#dropBefore(fromTime);
    return sorted;
  }

  /** Whether the identity lies between the first and the last. The list must be sorted and not empty. */
  spans(time: number, high: number, low: number): boolean {
    return this.compare(0, time, high, low) <= 0 && this.compare(this.#length - 1, time, high, low) >= 0;
  }

  /** The index of the first identity that is not before the one given. The list must be sorted. */
  search(time: number, high: number, low: number): number {
    let [from, to] = [0, this.#length];
    while (from < to) {
      const middle = (from + to) >>> 1;
      if (this.compare(middle, time, high, low) < 0) from = middle + 1;
      else to = middle;
    }
    return from;
  }

  /** Each identity's rough index once sorted: how many are earlier, plus its hash scaled to how many share its time. */
  #estimatedPlaces(): Uint32Array {
    const groups = new Map<number, { start: number; count: number }>();
    const groupOf = (time: number) => groups.get(time) ?? groups.set(time, { start: 0, count: 0 }).get(time)!;
    for (let from = 0, to = 0; from < this.#length; from = to) {
      to = this.#runEnd(from);
      groupOf(this.time(from)).count += to - from;
    }
    let earlier = 0;
    for (const time of Float64Array.from(groups.keys()).sort()) {
      const group = groupOf(time);
      group.start = earlier;
      earlier += group.count;
    }
    const places = new Uint32Array(this.#length);
    for (let index = 0; index < this.#length; ) {
      const { start, count } = groupOf(this.time(index));
      for (const to = this.#runEnd(index); index < to; index++)
        places[index] = start + Math.floor((this.high(index) / 2 ** 32) * count);
    }
    return places;
  }

  /** The index of the first identity after `from` that has another time. */
  #runEnd(from: number): number {
    const time = this.time(from);
    let to = from + 1;
    while (to < this.#length && this.time(to) === time) to++;
    return to;
  }

  #sortByInsertion(): void {
    for (let next = 1; next < this.#length; next++) {
      const time = this.time(next);
      const high = this.high(next);
      const low = this.low(next);
      let place = next;
      for (; place > 0 && this.compare(place - 1, time, high, low) > 0; place--)
        this.#set(place, this.time(place - 1), this.high(place - 1), this.low(place - 1));
      this.#set(place, time, high, low);
    }
  }

  #dropBefore(time: number): void {
    const dropped = this.search(time, 0, 0);
    if (dropped > 0) this.#words.copyWithin(0, 4 * dropped, 4 * this.#length);
    this.#length -= dropped;
  }

  #set(index: number, time: number, high: number, low: number): void {
    this.#times[index * 2] = time;
    this.#words[index * 4 + 2] = high;
    this.#words[index * 4 + 3] = low;
  }

  #reserve(length: number): void {
    if (4 * length <= this.#words.length) return;
    const words = new Uint32Array(Math.max(256, 4 * length, 2 * this.#words.length));
    words.set(this.#words);
    this.#words = words;
    this.#times = new Float64Array(words.buffer);
  }
}
