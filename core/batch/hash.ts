/** A permutation of 32-bit words in which each input bit flips about half of the output bits. */
export function scramble(word: number): number {
  let mixed = Math.imul(word ^ (word >>> 16), 0x7feb352d);
  mixed = Math.imul(mixed ^ (mixed >>> 15), 0x846ca68b);
  return mixed ^ (mixed >>> 16);
}

/**
 * A 64-bit hash as two signed words, updated in place. It is not cryptographic. Identities are made from it and
 * stored, so its output must never change.
 */
export class Hash {
  low = 0;
  high = 0;

  set(low: number, high: number): void {
    this.low = low;
    this.high = high;
  }

  /** Folds in 64 bits. From one state, different inputs always lead to different states. */
  absorb(low: number, high: number): void {
    const first = scramble(this.low ^ low);
    const second = scramble((this.high ^ high) + first);
    this.low = scramble(first + second);
    this.high = second;
  }

  /** Becomes the hash of `bytes[start, end)`. */
  digest(bytes: Uint8Array, start: number, end: number): void {
    let low = scramble(end - start + 0x9e3779b9);
    let high = 0x243f6a88;
    let at = start;
    for (; at + 4 <= end; at += 4) {
      low = scramble(low ^ (bytes[at]! | (bytes[at + 1]! << 8) | (bytes[at + 2]! << 16) | (bytes[at + 3]! << 24)));
      high = scramble(high + low);
    }
    let tail = 0;
    for (; at < end; at++) tail = (tail << 8) | bytes[at]!;
    this.set(low, high);
    this.absorb(tail, 0);
  }
}
