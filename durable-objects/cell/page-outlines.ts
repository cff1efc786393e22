import { IdentityList } from "./identity-list.ts";

/** With these, a filter lets through about one in 400 of the identities that its page lacks. */
const bitsPerIdentity = 16;
const probes = 4;
/** A full page's outline takes 8 KiB. Past this many, those of the earliest times go. */
const outlinesMax = 1024;

/** Enough of a page of identities to turn away most look-ups without reading it: its ends, and a Bloom filter. */
export class Outline {
  readonly key: string;
  /** The page's first identity and its last. */
  readonly ends = new IdentityList(2);
  readonly #bits: Uint8Array;

  /** The page is `list[from, to)`. */
  constructor(key: string, list: IdentityList, from: number, to: number) {
    this.key = key;
    this.ends.pushFrom(list, from);
    this.ends.pushFrom(list, to - 1);
    this.#bits = new Uint8Array(2 ** Math.ceil(Math.log2(((to - from) * bitsPerIdentity) / 8)));
    for (let index = from; index < to; index++) {
      for (let probe = 0; probe < probes; probe++) {
        const bit = this.#bitFor(list.high(index), list.low(index), probe);
        this.#bits[bit >> 3]! |= 1 << (bit & 7);
      }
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

/** The outlines of some of the stored pages, in their order. */
export class PageOutlines {
  #outlines: Outline[] = [];

  /** The first that ends at or after the identity. A page with no outline may come before it. */
  from(time: number, high: number, low: number): Outline | undefined {
    return this.#outlines[this.#search(time, high, low)];
  }

  add(outline: Outline): void {
    const { ends } = outline;
    this.#outlines.splice(this.#search(ends.time(1), ends.high(1), ends.low(1)), 0, outline);
    if (this.#outlines.length > outlinesMax) this.#outlines.shift();
  }

  /** False if that page had none. */
  remove(key: string): boolean {
    const index = this.#outlines.findIndex((outline) => outline.key === key);
    if (index >= 0) this.#outlines.splice(index, 1);
    return index >= 0;
  }

  /** Drops those of the pages that hold nothing from `time` on. */
  forget(time: number): void {
    this.#outlines = this.#outlines.filter(({ ends }) => ends.time(1) >= time);
  }

  #search(time: number, high: number, low: number): number {
    let [from, to] = [0, this.#outlines.length];
    while (from < to) {
      const middle = (from + to) >>> 1;
      if (this.#outlines[middle]!.ends.compare(1, time, high, low) < 0) from = middle + 1;
      else to = middle;
    }
    return from;
  }
}
