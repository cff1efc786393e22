import { sum } from "../../support/statistics.ts";

/** A weighted mean for each second of a run. What falls outside the run is left out. */
export class TimeSeries {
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
    return sum(this.#sums.slice(from, to)) / sum(this.#weights.slice(from, to));
  }
}
