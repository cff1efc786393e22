import { encodeNumber, type Input, type Json, type Summary } from "../aggregate.ts";
import { numberAggregate } from "./define.ts";
import { Earliest, Latest } from "./first-last.ts";

/** A counter's first and last readings, and its range. A value outside those two shows that the counter fell. */
class CounterRange implements Summary {
  static readonly kind = "rate";
  static readonly takes = "number";
  static readonly readsSource = true;
  readonly #first = new Earliest();
  readonly #last = new Latest();
  #least = Number.POSITIVE_INFINITY;
  #greatest = Number.NEGATIVE_INFINITY;

  add(input: Input, row: number): void {
    this.#first.add(input, row);
    this.#last.add(input, row);
    this.#widen(input.numbers[row]!, input.numbers[row]!);
  }

  merge(other: CounterRange): void {
    this.#first.merge(other.#first);
    this.#last.merge(other.#last);
    this.#widen(other.#least, other.#greatest);
  }

  encode(): Json {
    return [this.#first.encode(), this.#last.encode(), encodeNumber(this.#least), encodeNumber(this.#greatest)];
  }

  restore(encoded: Json): void {
    const [first, last, least, greatest] = encoded as [Json, Json, Json, Json];
    this.#first.restore(first);
    this.#last.restore(last);
    this.#widen(Number(least), Number(greatest));
  }

  get weight(): number {
    return 88 + this.#first.weight + this.#last.weight;
  }

  get perSecond(): number | null {
    const elapsedMs = this.#last.timeMs - this.#first.timeMs;
    const neverFell = this.#first.value === this.#least && this.#last.value === this.#greatest;
    return neverFell && elapsedMs > 0 ? (this.#greatest - this.#least) / (elapsedMs / 1000) : null;
  }

  #widen(least: number, greatest: number): void {
    this.#least = Math.min(this.#least, least);
    this.#greatest = Math.max(this.#greatest, greatest);
  }
}

export const rate = numberAggregate("RATE", CounterRange, ({ perSecond }) => perSecond);
