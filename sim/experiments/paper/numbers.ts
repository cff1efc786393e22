export const total = (values: readonly number[]) => values.reduce((sum, value) => sum + value, 0);
export const average = (values: readonly number[]) => total(values) / values.length;

/** Of equals, the first. */
export function least<Item>(items: readonly Item[], costOf: (item: Item) => number): Item {
  const costs = items.map(costOf);
  return items[costs.indexOf(Math.min(...costs))]!;
}

/** A weighted mean for each second of a run. What falls outside the run is left out. */
export class Course {
  readonly #sums: number[];
  readonly #weights: number[];

  constructor(seconds: number) {
    this.#sums = Array(seconds).fill(0);
    this.#weights = Array(seconds).fill(0);
  }

  add(second: number, value: number, weight = 1): void {
    if (second < 0 || second >= this.seconds) return;
    this.#sums[second]! += value * weight;
    this.#weights[second]! += weight;
  }

  get seconds(): number {
    return this.#sums.length;
  }

  mean(from = 0, to = this.seconds): number {
    return total(this.#sums.slice(from, to)) / total(this.#weights.slice(from, to));
  }
}
