import { Hash } from "./hash.ts";
import { TEXT } from "./layout.ts";
import { type Row, Span } from "./row.ts";

/** Scratch for reading a double's bits; it holds nothing between calls. */
const double = new Float64Array(1);
const doubleWords = new Int32Array(double.buffer);

/** Keeps the identities made in different ways apart. */
const BY_POSITION = 1;
const BY_REPEAT = 2;

/** Gives the rows of one request their identities. These are stored: the same reading must get the same one forever. */
export class Identifier {
  readonly #requestKey: Span;
  readonly #cellHash = new Hash();
  /** Open addressing over triples: a content hash's two words, and how often it has come. At most half full. */
  #seen = new Int32Array(3 * 4);
  #seenCount = 0;

  constructor(requestKey: string) {
    this.#requestKey = Span.of(requestKey);
  }

  /** For a reading that only its place in the request can tell from others. */
  byPosition(row: Row, index: number): void {
    const key = this.#requestKey.hash();
    row.identity.set(key.low, key.high);
    row.identity.absorb(index, BY_POSITION);
  }

  /** From source, time and fields. The nth equal reading of a request gets the nth identity of that content. */
  byContent(row: Row, seconds: number, nanoseconds: number): void {
    // The cells' hashes are added up, so their order does not matter.
    let low = 0;
    let high = 0;
    const cellHash = this.#cellHash;
    for (let at = 0; at < row.cellCount; at++) {
      const cell = row.cells[at]!;
      const name = cell.name.hash();
      cellHash.set(name.low ^ Math.imul(cell.type, 0x9e3779b9), name.high);
      if (cell.type === TEXT) {
        const text = cell.text.hash();
        cellHash.absorb(text.low, text.high);
      } else {
        double[0] = cell.number;
        cellHash.absorb(doubleWords[0]!, doubleWords[1]!);
      }
      low = (low + cellHash.low) | 0;
      high = (high + cellHash.high) | 0;
    }

    const { identity } = row;
    const source = row.source.hash();
    identity.set(source.low, source.high);
    double[0] = seconds + 0;
    identity.absorb(doubleWords[0]!, doubleWords[1]!);
    identity.absorb(nanoseconds, 0);
    identity.absorb(low, high);
    const repeats = this.#countRepeats(identity.low, identity.high);
    if (repeats > 0) identity.absorb(repeats, BY_REPEAT);
  }

  /** How often this hash has come before. */
  #countRepeats(low: number, high: number): number {
    if (this.#seenCount * 6 >= this.#seen.length) this.#grow();
    const seen = this.#seen;
    const at = find(seen, low, high);
    const repeats = seen[at + 2]!;
    if (repeats === 0) this.#seenCount++;
    seen[at] = low;
    seen[at + 1] = high;
    seen[at + 2] = repeats + 1;
    return repeats;
  }

  #grow(): void {
    const old = this.#seen;
    // Small tables grow in strides, to spare typical requests most of the copying.
    const seen = new Int32Array(old.length * (old.length < 3 * 4096 ? 32 : 2));
    for (let from = 0; from < old.length; from += 3) {
      if (old[from + 2] === 0) continue;
      const to = find(seen, old[from]!, old[from + 1]!);
      for (let word = 0; word < 3; word++) seen[to + word] = old[from + word]!;
    }
    this.#seen = seen;
  }
}

/** The triple that holds this hash, or the empty one where it belongs. */
function find(seen: Int32Array, low: number, high: number): number {
  const mask = seen.length / 3 - 1;
  for (let slot = low & mask; ; slot = (slot + 1) & mask) {
    const at = slot * 3;
    if (seen[at + 2] === 0 || (seen[at] === low && seen[at + 1] === high)) return at;
  }
}
