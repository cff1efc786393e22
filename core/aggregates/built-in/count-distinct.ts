import type { Value } from "../../protocol/data/reading.ts";
import { limits } from "../../protocol/limits.ts";
import { type Aggregate, type Input, type Json, type Summary, weigh } from "../aggregate.ts";
import { numberAggregate } from "./define.ts";
import { HyperLogLog } from "./hyperloglog.ts";

/** The distinct values themselves while they are few, then a sketch of them. */
class Cardinality implements Summary {
  static readonly kind = "distinct";
  static readonly takes = "any";
  #seen: Set<Value> | HyperLogLog = new Set();
  #exactWeight = 200;

  add(input: Input, row: number): void {
    this.#include(input.value(row));
  }

  merge(other: Cardinality): void {
    if (other.#seen instanceof HyperLogLog) this.#sketch().merge(other.#seen);
    else for (const value of other.#seen) this.#include(value);
  }

  encode(): Json {
    return this.#seen instanceof HyperLogLog ? this.#seen.encode() : [...this.#seen];
  }

  restore(encoded: Json): void {
    if (typeof encoded === "string") this.#seen = HyperLogLog.decode(encoded);
    else for (const value of encoded as Value[]) this.#include(value);
  }

  get weight(): number {
    return this.#seen instanceof HyperLogLog ? HyperLogLog.weight : this.#exactWeight;
  }

  get count(): number {
    if (this.#seen instanceof Set) return this.#seen.size;
    return Math.max(Math.round(this.#seen.estimate()), limits.exactValuesMax + 1);
  }

  #include(value: Value): void {
    if (this.#seen instanceof HyperLogLog) {
      this.#seen.add(value);
    } else if (!this.#seen.has(value)) {
      this.#exactWeight += weigh(value);
      if (this.#seen.add(value).size > limits.exactValuesMax) this.#sketch();
    }
  }

  #sketch(): HyperLogLog {
    if (this.#seen instanceof HyperLogLog) return this.#seen;
    const sketch = new HyperLogLog();
    for (const value of this.#seen) sketch.add(value);
    this.#seen = sketch;
    return sketch;
  }
}

export const distinctCount: Aggregate<Cardinality> = {
  ...numberAggregate("COUNT", Cardinality, ({ count }) => count),
  distinct: true,
};
