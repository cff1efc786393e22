import { numberIn } from "../../protocol/data/quoted-numbers.ts";
import type { Value } from "../../protocol/data/reading.ts";
import { type Input, type Json, type Summary, weigh } from "../aggregate.ts";
import { extremeOf } from "../order.ts";
import { selectorAggregate } from "./define.ts";

abstract class Extreme implements Summary {
  static readonly takes = "any";
  static readonly prefersNumbers = true;
  protected abstract readonly direction: -1 | 1;
  /** NaN until a number is seen. Kept apart from `#fallback`, so that V8 can update it without allocating. */
  #number = Number.NaN;
  /** The extreme of the other types, which counts only while there is no number. */
  #fallback: Value = null;
  /**
   * The extreme of the numbers in quotes that were restored: older panes hold "9.5" where newer ones hold 9.5. It
   * counts only if a real number was seen too, since MIN(source) is stored in the same form and must stay text.
   */
  #quoted: number | null = null;

  add(input: Input, row: number): void {
    const number = input.numbers[row]!;
    if (Number.isNaN(number)) this.#include(input.value(row));
    else if (!((number - this.#number) * this.direction <= 0)) this.#number = number;
  }

  merge(other: Extreme): void {
    this.#include(other.value);
    if (other.#quoted !== null) this.#quoted = extremeOf(this.#quoted, other.#quoted, this.direction) as number;
  }

  encode(): Json {
    return this.value;
  }

  restore(encoded: Json): void {
    this.#include(encoded as Value);
    if (typeof encoded === "string") this.#quoted = numberIn(encoded) ?? null;
  }

  get weight(): number {
    return 40 + weigh(this.#fallback);
  }

  get value(): Value {
    return Number.isNaN(this.#number) ? this.#fallback : extremeOf(this.#number, this.#quoted, this.direction);
  }

  #include(value: Value): void {
    const extreme = extremeOf(this.value, value, this.direction);
    if (typeof extreme === "number") this.#number = extreme;
    else this.#fallback = extreme;
  }
}

class Minimum extends Extreme {
  static readonly kind = "min";
  protected readonly direction = -1;
}

class Maximum extends Extreme {
  static readonly kind = "max";
  protected readonly direction = 1;
}

export const minimum = selectorAggregate("MIN", Minimum);
export const maximum = selectorAggregate("MAX", Maximum);
