import type { Value } from "../../protocol/data/reading.ts";
import { limits } from "../../protocol/limits.ts";
import { type Aggregate, type Input, type Json, type Summary, weigh } from "../aggregate.ts";
import { compareValues } from "../order.ts";

/** One more than the result shows, so that a truncated list can be recognised. */
const keptMax = limits.exactValuesMax + 1;

/** Keeps the smallest distinct values, so that the result does not depend on the order of arrival. */
class DistinctValues implements Summary {
  static readonly kind = "union";
  static readonly takes = "any";
  /** Grows to twice `keptMax` before it is sorted and trimmed. */
  readonly #values = new Set<Value>();
  weight = 200;

  add(input: Input, row: number): void {
    this.#include(input.value(row));
  }

  merge(other: DistinctValues): void {
    for (const value of other.#values) this.#include(value);
  }

  encode(): Value[] {
    return this.#sorted().slice(0, keptMax);
  }

  restore(encoded: Json): void {
    for (const value of encoded as Value[]) this.#include(value);
  }

  get isCut(): boolean {
    return this.#values.size > limits.exactValuesMax;
  }

  #include(value: Value): void {
    if (this.#values.has(value)) return;
    this.#values.add(value);
    this.weight += weigh(value);
    if (this.#values.size < 2 * keptMax) return;
    for (const excess of this.#sorted().slice(keptMax)) {
      this.#values.delete(excess);
      this.weight -= weigh(excess);
    }
  }

  #sorted(): Value[] {
    return [...this.#values].sort(compareValues);
  }
}

export const distinctValues: Aggregate<DistinctValues> = {
  name: "ARRAY_AGG",
  distinct: true,
  summary: DistinctValues,
  gives: "list",
  isCut: (summary) => summary.isCut,
  result(summary) {
    const values = summary.encode().slice(0, limits.exactValuesMax);
    return values.length === 0 ? null : values;
  },
};
