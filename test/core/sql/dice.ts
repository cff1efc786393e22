import { hashText } from "../../../core/protocol/hash.ts";

/** Random choices that one seed decides. */
export class Dice {
  #seed;
  #rolls = 0;

  constructor(seed) {
    this.#seed = hashText(String(seed));
  }

  /** From 0 up to 1. */
  share() {
    return hashText(String(this.#rolls++), this.#seed) / 2 ** 32;
  }

  /** From `min` through `max`. */
  integer(min, max) {
    return min + Math.floor(this.share() * (max - min + 1));
  }

  chance(share) {
    return this.share() < share;
  }

  pick(choices) {
    return choices[this.integer(0, choices.length - 1)];
  }

  /** Calls one of the functions. */
  either(...makers) {
    return this.pick(makers)();
  }

  several(min, max, make) {
    return Array.from({ length: this.integer(min, max) }, (_, index) => make(index));
  }

  /** Deals the items into piles, some of which may stay empty. */
  deal(items, pileCount) {
    const piles = Array.from({ length: pileCount }, () => []);
    for (const item of items) this.pick(piles).push(item);
    return piles;
  }

  /** Removes an item and returns it. */
  draw(items) {
    return items.splice(this.integer(0, items.length - 1), 1)[0];
  }
}
