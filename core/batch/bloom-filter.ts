/** These give at most about one false positive in 400. */
const bitsPerHash = 16;
const probes = 4;

/** A set of 64-bit hashes that takes two to four bytes for each, and may give false positives. */
export class BloomFilter {
  readonly #bits: Uint8Array;

  /** `count` is the most hashes that it will hold, and must be at least 1. */
  constructor(count: number) {
    this.#bits = new Uint8Array(2 ** Math.ceil(Math.log2((count * bitsPerHash) / 8)));
  }

  get byteLength(): number {
    return this.#bits.length;
  }

  add(high: number, low: number): void {
    for (let probe = 0; probe < probes; probe++) {
      const bit = this.#bitFor(high, low, probe);
      this.#bits[bit >> 3]! |= 1 << (bit & 7);
    }
  }

  mayHold(high: number, low: number): boolean {
    for (let probe = 0; probe < probes; probe++) {
      const bit = this.#bitFor(high, low, probe);
      if ((this.#bits[bit >> 3]! & (1 << (bit & 7))) === 0) return false;
    }
    return true;
  }

  #bitFor(high: number, low: number, probe: number): number {
    return ((low | 0) + Math.imul(probe, high | 1)) & (8 * this.#bits.length - 1);
  }
}
