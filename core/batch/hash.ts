/**
 * A 64-bit hash, held as two neighbouring words of an array so that no step allocates. It is not cryptographic.
 * Identities are made from it and stored, so its output must never change.
 */

/** A permutation of 32-bit words in which each input bit flips about half of the output bits. */
function scramble(word: number): number {
  let mixed = Math.imul(word ^ (word >>> 16), 0x7feb352d);
  mixed = Math.imul(mixed ^ (mixed >>> 15), 0x846ca68b);
  return mixed ^ (mixed >>> 16);
}

/** Permutes each hash in `words[start, end)`, so that every output bit depends on all 64 input bits. */
export function stir(words: Int32Array, start = 0, end = words.length): void {
  for (let at = start; at < end; at += 2) {
    const first = scramble(words[at]!);
    const second = scramble((words[at + 1]! + first) | 0);
    words[at] = scramble((first + second) | 0);
    words[at + 1] = second;
  }
}

function unscramble(word: number): number {
  let mixed = Math.imul(word ^ (word >>> 16), 0x43021123);
  mixed = Math.imul(mixed ^ (mixed >>> 15) ^ (mixed >>> 30), 0x1d69e2a5);
  return mixed ^ (mixed >>> 16);
}

/** Reverses `stir` for the hash in the first two words. */
export function unstir(words: Int32Array): void {
  const second = words[1]!;
  const first = (unscramble(words[0]!) - second) | 0;
  words[0] = unscramble(first);
  words[1] = unscramble(second) - first;
}

/** Puts the hash of `bytes[start, end)` in `words[to]` and the word after it. */
export function digest(bytes: Uint8Array, start: number, end: number, words: Int32Array, to: number): void {
  let low = (end - start + 0x9e3779b9) | 0;
  let high = 0x243f6a88;
  for (let at = start; at < end; ) {
    let word = 0;
    for (const wordEnd = Math.min(at + 4, end); at < wordEnd; at++) word = (word << 8) | bytes[at]!;
    low = scramble(low ^ word);
    high = scramble((high + low) | 0);
  }
  words[to] = low;
  words[to + 1] = high;
  stir(words, to, to + 2);
}
