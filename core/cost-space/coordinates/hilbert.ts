import { firstIndex } from "../../lists.ts";
import type { Point } from "./point.ts";

const bitsPerAxis = 10;

/**
 * How far along the Hilbert curve a cell lies, in a cube of 2^`bits` cells a side; `bits` is at most 10.
 * This is Skilling's method: undo each level's turns and reflections, from the coarsest down.
 */
export function hilbertKey(cell: readonly [number, number, number], bits: number): number {
  const axes = [...cell];
  for (let bit = 1 << (bits - 1); bit > 1; bit >>= 1) {
    const lower = bit - 1;
    for (let axis = 0; axis < 3; axis++) {
      if (axes[axis]! & bit) {
        axes[0]! ^= lower;
      } else {
        const differing = (axes[0]! ^ axes[axis]!) & lower;
        axes[0]! ^= differing;
        axes[axis]! ^= differing;
      }
    }
  }
  // The interleaved bits are the key's Gray code.
  let key = 0;
  for (let shift = bits - 1; shift >= 0; shift--) {
    for (const axis of axes) key = (key << 1) | (((axis >> shift) ^ key) & 1);
  }
  return key;
}

/** Finds items near a point, by sorting them along a Hilbert curve through their bounding cube. */
export class HilbertIndex<Item> {
  readonly #corner: Point = [Infinity, Infinity, Infinity];
  readonly #sideMs: number;
  readonly #entries: { key: number; item: Item }[];

  constructor(items: readonly Item[], pointOf: (item: Item) => Point) {
    const points = items.map(pointOf);
    let sideMs = 1;
    for (const axis of [0, 1, 2] as const) {
      for (const point of points) this.#corner[axis] = Math.min(this.#corner[axis], point[axis]);
      for (const point of points) sideMs = Math.max(sideMs, point[axis] - this.#corner[axis]);
    }
    this.#sideMs = sideMs;
    this.#entries = items
      .map((item, index) => ({ key: this.#keyOf(points[index]!), item }))
      .sort((left, right) => left.key - right.key);
  }

  /**
   * The `reach` accepted items on each side of a point, or more on one side where the curve ends on the other.
   * Neighbours on the curve are near in space, but the nearest in space may be missed.
   */
  around(point: Point, reach: number, accept: (item: Item) => boolean = () => true): Item[] {
    const start = this.#firstFrom(this.#keyOf(point));
    const found: Item[] = [];
    const walk = (from: number, step: number, until: number): number => {
      let at = from;
      for (; found.length < until && at >= 0 && at < this.#entries.length; at += step) {
        if (accept(this.#entries[at]!.item)) found.push(this.#entries[at]!.item);
      }
      return at;
    };
    const stopped = walk(start, 1, reach);
    walk(start - 1, -1, 2 * reach);
    walk(stopped, 1, 2 * reach);
    return found;
  }

  #keyOf(point: Point): number {
    const last = 2 ** bitsPerAxis - 1;
    const along = (axis: 0 | 1 | 2) =>
      Math.min(last, Math.max(0, Math.round((last * (point[axis] - this.#corner[axis])) / this.#sideMs)));
    return hilbertKey([along(0), along(1), along(2)], bitsPerAxis);
  }

  #firstFrom(key: number): number {
    return firstIndex(this.#entries, (entry) => entry.key >= key);
  }
}
