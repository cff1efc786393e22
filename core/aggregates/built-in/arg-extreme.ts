import type { Value } from "../../protocol/data/reading.ts";
import { type Input, type Json, type Summary, weigh } from "../aggregate.ts";
import { compareValues, extremeOf } from "../order.ts";
import { selectorAggregate } from "./define.ts";

/** Keeps the value of the reading whose second argument is the MIN or MAX. Ties go by time, then by value. */
abstract class ArgExtreme implements Summary {
  static readonly takes = "any";
  static readonly takesSecond = true;
  protected abstract readonly direction: -1 | 1;
  /** NULL until a reading has both arguments. */
  #rank: Value = null;
  #timeMs = 0;
  value: Value = null;

  add(input: Input, row: number): void {
    this.#offer(input.second!.value(row), input.times[row]!, input.value(row));
  }

  merge(other: ArgExtreme): void {
    this.#offer(other.#rank, other.#timeMs, other.value);
  }

  encode(): Json {
    return this.#rank === null ? null : [this.#rank, this.#timeMs, this.value];
  }

  restore(encoded: Json): void {
    if (encoded !== null) this.#offer(...(encoded as [Value, number, Value]));
  }

  get weight(): number {
    return 64 + weigh(this.#rank) + weigh(this.value);
  }

  #offer(rank: Value, timeMs: number, value: Value): void {
    if (rank === null) return;
    const wins =
      rank === this.#rank
        ? (timeMs - this.#timeMs || compareValues(value, this.value)) < 0
        : extremeOf(rank, this.#rank, this.direction) === rank;
    if (!wins) return;
    this.#rank = rank;
    this.#timeMs = timeMs;
    this.value = value;
  }
}

class AtMinimum extends ArgExtreme {
  static readonly kind = "at-min";
  protected readonly direction = -1;
}

class AtMaximum extends ArgExtreme {
  static readonly kind = "at-max";
  protected readonly direction = 1;
}

export const argMin = selectorAggregate("ARG_MIN", AtMinimum);
export const argMax = selectorAggregate("ARG_MAX", AtMaximum);
