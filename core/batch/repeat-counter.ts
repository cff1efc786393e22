/** Counts 64-bit hashes, by open addressing over triples: a hash's two words, and its count. */
export class RepeatCounter {
  #triples = new Int32Array(3);
  #mask = 0;
  #reserved = 0;

  /** A power of two of slots, probed linearly from a hash's first word. A count of 0 marks an empty slot. */
  get triples(): Int32Array {
    return this.#triples;
  }

  /** Keeps the table at most half full through `count` more hashes. */
  reserve(count: number): void {
    this.#reserved += count;
    if (2 * this.#reserved <= this.#mask + 1) return;
    const old = this.#triples;
    while (this.#mask + 1 < 2 * this.#reserved) this.#mask = 2 * this.#mask + 1;
    this.#triples = new Int32Array(3 * (this.#mask + 1));
    for (let from = 0; from < old.length; from += 3) {
      if (old[from + 2] !== 0) this.#triples[this.#place(old, from) + 2] = old[from + 2]!;
    }
  }

  /** Counts the hash at `words[at]`. Returns its previous count, which is first raised to `atLeast`. */
  count(words: Int32Array, at: number, atLeast = 0): number {
    const place = this.#place(words, at) + 2;
    const before = Math.max(atLeast, this.#triples[place]!);
    this.#triples[place] = before + 1;
    return before;
  }

  /** The index of the hash's triple, which is claimed if the hash is new. */
  #place(words: Int32Array, at: number): number {
    const triples = this.#triples;
    const low = words[at]!;
    const high = words[at + 1]!;
    for (let slot = low & this.#mask; ; slot = (slot + 1) & this.#mask) {
      const place = 3 * slot;
      if (triples[place + 2] !== 0 && (triples[place] !== low || triples[place + 1] !== high)) continue;
      triples[place] = low;
      triples[place + 1] = high;
      return place;
    }
  }
}
