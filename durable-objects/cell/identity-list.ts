import type { PackedIdentities } from "../../core/protocol/messages.ts";

/**
 * A list of identities, each a reading's time in whole ms and its 64-bit hash. They order by
 * time first, so that old ones can be dropped by range and a live stream's new ones fall at the end.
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

  time(index: number): number {
    return this.#times[index * 2]!;
  }

  high(index: number): number {
    return this.#words[index * 4 + 2]!;
  }

  low(index: number): number {
    return this.#words[index * 4 + 3]!;
  }

  /** Part of a sorted list as it is stored: a live stream has many readings to a ms, so each time is given once. */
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
    if (this.#length * 4 === this.#words.length) {
      const words = new Uint32Array(Math.max(256, this.#words.length * 2));
      words.set(this.#words);
      this.#words = words;
      this.#times = new Float64Array(words.buffer);
    }
    const index = this.#length++;
    this.#times[index * 2] = time;
    this.#words[index * 4 + 2] = high;
    this.#words[index * 4 + 3] = low;
  }

  clear(): void {
    this.#length = 0;
  }

  pushFrom(other: IdentityList, index: number): void {
    this.push(other.time(index), other.high(index), other.low(index));
  }

  /** Negative, zero or positive as the identity at `index` is before, equal to or after the one given. */
  compare(index: number, time: number, high: number, low: number): number {
    return this.time(index) - time || this.high(index) - high || this.low(index) - low;
  }

  compareWith(index: number, other: IdentityList, otherIndex: number): number {
    return this.compare(index, other.time(otherIndex), other.high(otherIndex), other.low(otherIndex));
  }

  /**
   * Those from `fromTime` on, in order. Sorting by comparison would be a leaf's largest cost, so they are dealt by the
   * top bits of their hashes and then by time, which leaves only near neighbours out of place.
   */
  sorted(fromTime: number): IdentityList {
    const length = this.#length;
    const times = new Set<number>();
    for (let index = 0; index < length; index++) {
      if (index === 0 || this.time(index) !== this.time(index - 1)) times.add(this.time(index));
    }
    const rankOf = new Map(Array.from(Float64Array.from(times).sort(), (time, rank) => [time, rank]));
    const shift = Math.clz32(length | 1);
    const [indexes, topBits, ranks] = [new Uint32Array(length), new Uint32Array(length), new Uint32Array(length)];
    for (let index = 0; index < length; index++) {
      indexes[index] = index;
      topBits[index] = this.high(index) >>> shift;
      ranks[index] =
        index > 0 && this.time(index) === this.time(index - 1) ? ranks[index - 1]! : rankOf.get(this.time(index))!;
    }
    const order = deal(deal(indexes, topBits, 2 ** (32 - shift)), ranks, times.size);

    for (let placed = 1; placed < length; placed++) {
      const index = order[placed]!;
      let place = placed;
      for (; place > 0 && this.compareWith(order[place - 1]!, this, index) > 0; place--)
        order[place] = order[place - 1]!;
      order[place] = index;
    }
    const sorted = new IdentityList(length);
    for (let place = 0; place < length; place++)
      if (this.time(order[place]!) >= fromTime) sorted.pushFrom(this, order[place]!);
    return sorted;
  }

  /** Of a sorted list that is not empty: whether the identity is between its first and its last. */
  spans(time: number, high: number, low: number): boolean {
    return this.compare(0, time, high, low) <= 0 && this.compare(this.#length - 1, time, high, low) >= 0;
  }

  /** Of a sorted list: the index of the first identity that is not before the one given. */
  search(time: number, high: number, low: number): number {
    let [from, to] = [0, this.#length];
    while (from < to) {
      const middle = (from + to) >>> 1;
      if (this.compare(middle, time, high, low) < 0) from = middle + 1;
      else to = middle;
    }
    return from;
  }
}

/** A stable counting sort of indexes by their `keys`, which are below `range`. */
function deal(indexes: Uint32Array, keys: Uint32Array, range: number): Uint32Array {
  const starts = new Uint32Array(range + 1);
  for (let index = 0; index < keys.length; index++) starts[keys[index]! + 1]!++;
  for (let key = 1; key <= range; key++) starts[key]! += starts[key - 1]!;
  const dealt = new Uint32Array(indexes.length);
  for (let place = 0; place < indexes.length; place++) dealt[starts[keys[indexes[place]!]!]!++] = indexes[place]!;
  return dealt;
}
