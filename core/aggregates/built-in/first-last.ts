import type { Value } from "../../protocol/data/reading.ts";
import { type Input, type Json, type Summary, weigh } from "../aggregate.ts";
import { compareTexts, compareValues } from "../order.ts";
import { selectorAggregate } from "./define.ts";

/** Keeps the first or the last reading, ordered by time, then source, then value. */
abstract class End implements Summary {
  static readonly takes = "any";
  static readonly readsSource = true;
  protected abstract readonly direction: -1 | 1;
  timeMs = 0;
  source = "";
  /** NULL until a reading is seen. */
  value: Value = null;

  add(input: Input, row: number): void {
    const timeMs = input.times[row]!;
    if (this.value !== null && (timeMs - this.timeMs) * this.direction < 0) return;
    this.#offer(timeMs, input.source(row), input.value(row));
  }

  merge(other: End): void {
    if (other.value !== null) this.#offer(other.timeMs, other.source, other.value);
  }

  encode(): Json {
    return this.value === null ? null : [this.timeMs, this.source, this.value];
  }

  restore(encoded: Json): void {
    if (encoded !== null) this.#offer(...(encoded as [number, string, Value]));
  }

  get weight(): number {
    return 64 + weigh(this.source) + weigh(this.value);
  }

  #offer(timeMs: number, source: string, value: Value): void {
    const order = timeMs - this.timeMs || compareTexts(source, this.source) || compareValues(value, this.value);
    if (this.value !== null && order * this.direction <= 0) return;
    this.timeMs = timeMs;
    this.source = source;
    this.value = value;
  }
}

export class Earliest extends End {
  static readonly kind = "first";
  protected readonly direction = -1;
}

export class Latest extends End {
  static readonly kind = "last";
  protected readonly direction = 1;
}

export const first = selectorAggregate("FIRST", Earliest);
export const last = selectorAggregate("LAST", Latest);
