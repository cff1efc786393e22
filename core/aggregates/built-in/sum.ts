import { encodeNumber, type Input, type Json, type Summary } from "../aggregate.ts";
import { numberAggregate } from "./define.ts";

/** A compensated sum (Neumaier's): the rounding error of each addition is accumulated separately. */
class Total implements Summary {
  static readonly kind = "sum";
  static readonly takes = "number";
  count = 0;
  #rounded = 0;
  #lost = 0;

  add(input: Input, row: number): void {
    this.count++;
    this.#include(input.numbers[row]!);
  }

  merge(other: Total): void {
    this.count += other.count;
    this.#lost += other.#lost;
    this.#include(other.#rounded);
  }

  encode(): Json {
    return [this.count, this.#rounded, this.#lost].map(encodeNumber);
  }

  restore(encoded: Json): void {
    [this.count, this.#rounded, this.#lost] = (encoded as Json[]).map(Number) as [number, number, number];
  }

  get weight(): number {
    return 80;
  }

  get sum(): number {
    return this.#rounded + this.#lost;
  }

  #include(term: number): void {
    const before = this.#rounded;
    const after = before + term;
    this.#lost += Math.abs(before) >= Math.abs(term) ? before - after + term : term - after + before;
    this.#rounded = after;
  }
}

export const sum = numberAggregate("SUM", Total, ({ count, sum }) => (count === 0 ? null : sum));
export const average = numberAggregate("AVG", Total, ({ count, sum }) => (count === 0 ? null : sum / count));
export const mean = { ...average, name: "MEAN" };
