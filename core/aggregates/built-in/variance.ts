import { encodeNumber, type Input, type Json, type Summary } from "../aggregate.ts";
import { numberAggregate } from "./define.ts";

/** Welford's method. It sums squared distances from the mean, since plain squares lose precision far from zero. */
class Moments implements Summary {
  static readonly kind = "moments";
  static readonly takes = "number";
  count = 0;
  mean = 0;
  squaredDistances = 0;

  add(input: Input, row: number): void {
    const value = input.numbers[row]!;
    const distance = value - this.mean;
    this.mean += distance / ++this.count;
    this.squaredDistances += distance * (value - this.mean);
  }

  merge(other: Moments): void {
    if (other.count === 0) return;
    const distance = other.mean - this.mean;
    const share = other.count / (this.count + other.count);
    this.squaredDistances += other.squaredDistances + this.count * share * distance * distance;
    this.mean += distance * share;
    this.count += other.count;
  }

  encode(): Json {
    return [this.count, this.mean, this.squaredDistances].map(encodeNumber);
  }

  restore(encoded: Json): void {
    [this.count, this.mean, this.squaredDistances] = (encoded as Json[]).map(Number) as [number, number, number];
  }

  get weight(): number {
    return 80;
  }
}

const varianceOf = ({ count, squaredDistances }: Moments) => (count < 2 ? null : squaredDistances / (count - 1));

export const variance = numberAggregate("VARIANCE", Moments, varianceOf);

export const standardDeviation = numberAggregate("STDDEV", Moments, (moments) => {
  const squared = varianceOf(moments);
  return squared === null ? null : Math.sqrt(squared);
});
