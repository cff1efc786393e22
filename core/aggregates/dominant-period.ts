import { type Aggregate, encodeNumber, type Input, type Json, type Summary } from "./aggregate.ts";
import { type Sample, strongestPeriod } from "./spectrum.ts";

/** The most bins between a group's first and last readings. Past it, bins double in width; no reading is dropped. */
export const periodBinsMax = 1024;

type EncodedBin = [index: number, count: number, sum: number | string];

/**
 * A signal's readings in bins of time, aligned to 1970. The width in ms is the least power of two at which they fit. It
 * depends only on the earliest and latest readings, so every order and split ends with the same bins.
 */
class TimeBins implements Summary {
  static readonly kind = "trace";
  static readonly takes = "number";
  #widthMs = 1;
  /** Keyed by start ÷ width. Empty bins are absent. */
  #bins = new Map<number, { count: number; sum: number }>();
  #firstIndex = Number.POSITIVE_INFINITY;
  #lastIndex = Number.NEGATIVE_INFINITY;

  add(input: Input, row: number): void {
    this.#include(input.times[row]!, 1, input.numbers[row]!);
  }

  merge(other: TimeBins): void {
    while (this.#widthMs < other.#widthMs) this.#widen();
    for (const [index, { count, sum }] of other.#bins) this.#include(index * other.#widthMs, count, sum);
  }

  encode(): Json {
    return [this.#widthMs, this.#sorted().map(([index, { count, sum }]) => [index, count, encodeNumber(sum)])];
  }

  restore(encoded: Json): void {
    const [widthMs, bins] = encoded as [number, EncodedBin[]];
    this.#widthMs = widthMs;
    for (const [index, count, sum] of bins) this.#include(index * widthMs, count, Number(sum));
  }

  get weight(): number {
    return 240 + 96 * this.#bins.size;
  }

  get periodSeconds(): number | null {
    const samples = this.#sorted().map(
      ([index, { count, sum }]): Sample => ({ step: index - this.#firstIndex, value: sum / count }),
    );
    const steps = strongestPeriod(samples);
    return steps === null ? null : Number(((steps * this.#widthMs) / 1000).toPrecision(4));
  }

  #sorted() {
    return [...this.#bins].sort(([left], [right]) => left - right);
  }

  #include(timeMs: number, count: number, sum: number): void {
    let index = Math.floor(timeMs / this.#widthMs);
    while (Math.max(index, this.#lastIndex) - Math.min(index, this.#firstIndex) >= periodBinsMax) {
      this.#widen();
      index = Math.floor(index / 2);
    }
    this.#firstIndex = Math.min(index, this.#firstIndex);
    this.#lastIndex = Math.max(index, this.#lastIndex);
    this.#addTo(index, count, sum);
  }

  #widen(): void {
    const narrow = this.#bins;
    this.#bins = new Map();
    for (const [index, { count, sum }] of narrow) this.#addTo(Math.floor(index / 2), count, sum);
    this.#widthMs *= 2;
    this.#firstIndex = Math.floor(this.#firstIndex / 2);
    this.#lastIndex = Math.floor(this.#lastIndex / 2);
  }

  #addTo(index: number, count: number, sum: number): void {
    const bin = this.#bins.get(index);
    if (bin) {
      bin.count += count;
      bin.sum += sum;
    } else {
      this.#bins.set(index, { count, sum });
    }
  }
}

export const dominantPeriod: Aggregate<TimeBins> = {
  name: "DOMINANT_PERIOD",
  summary: TimeBins,
  gives: "number",
  resultSteps: 10_000,
  result: (bins) => bins.periodSeconds,
};
