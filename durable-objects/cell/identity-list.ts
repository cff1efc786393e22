const entryBytes = 16;

/**
 * A list of identities, each a reading's time in whole ms and its 64-bit hash, packed as it is stored. They order by
 * time first, so that old ones can be dropped by range and a live stream's new ones fall at the end.
 */
export class IdentityList {
  #times: Float64Array;
  #words: Uint32Array;
  #length: number;

  /** Takes over `bytes`, which are aligned to 8. */
  constructor(bytes: Uint8Array = new Uint8Array(0)) {
    this.#times = new Float64Array(bytes.buffer, bytes.byteOffset, bytes.length / 8);
    this.#words = new Uint32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4);
    this.#length = bytes.length / entryBytes;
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

  bytes(from: number, to: number): Uint8Array {
    return new Uint8Array(this.#words.buffer, this.#words.byteOffset + from * entryBytes, (to - from) * entryBytes);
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

  /** Those from `fromTime` on, in order. */
  sorted(fromTime: number): IdentityList {
    const order: number[] = [];
    for (let index = 0; index < this.#length; index++) if (this.time(index) >= fromTime) order.push(index);
    order.sort((left, right) => this.compareWith(left, this, right));
    const sorted = new IdentityList();
    for (const index of order) sorted.pushFrom(this, index);
    return sorted;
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
