import { limits } from "../../protocol/limits.ts";
import type { Aggregate, Input, Json, Summary } from "../aggregate.ts";
import { numberAggregate } from "./define.ts";

/** Enough for every sign and exponent, so a bucket never spans more than a factor of two. */
export const bucketsMax = 4096;
const doubleBits = 64;

/** In ascending order. Each bucket is represented by its smallest value. */
type Buckets = { values: number[]; counts: number[] };

/**
 * A histogram whose buckets hold the doubles that agree in their first `#bits` bits, for the highest `#bits` at which
 * the buckets fit. It starts at all 64, where it is exact. Both `#bits` and the buckets depend only on which values
 * were seen, never on their order, and an answer is always one of those values.
 */
class Histogram implements Summary {
  static readonly kind = "quantiles";
  static readonly takes = "number";
  #bits = doubleBits;
  #buckets: Buckets = { values: [], counts: [] };
  /** Values not yet in a bucket. They are sorted and added in bulk. */
  #pending: number[] = [];
  #count = 0;
  #greatest = -Number.MAX_VALUE;

  add(input: Input, row: number): void {
    const value = input.numbers[row]! + 0; // -0 becomes 0
    this.#count++;
    this.#greatest = Math.max(this.#greatest, value);
    if (this.#pending.push(value) >= limits.exactValuesMax) this.#flush();
  }

  merge(other: Histogram): void {
    this.#count += other.#count;
    this.#greatest = Math.max(this.#greatest, other.#greatest);
    this.#bits = Math.min(this.#bits, other.#bits);
    for (const value of other.#pending) this.#pending.push(value);
    const { values, counts } = other.#buckets;
    // A window adds up many small panes, and must not walk all its buckets for each.
    if (other.#count > limits.exactValuesMax) this.#absorb(other.#buckets);
    else {
      for (const [index, value] of values.entries()) {
        for (let left = counts[index]!; left > 0; left--) this.#pending.push(value);
      }
    }
    if (this.#pending.length >= limits.exactValuesMax) this.#flush();
  }

  encode(): Json {
    this.#flush();
    return this.#count === 0 ? null : [this.#bits, this.#greatest, this.#buckets.values, this.#buckets.counts];
  }

  restore(encoded: Json): void {
    if (encoded === null) return;
    const [bits, greatest, values, counts] = encoded as [number, number, number[], number[]];
    this.#bits = bits;
    this.#greatest = greatest;
    this.#buckets = { values, counts };
    this.#count = counts.reduce((total, count) => total + count, 0);
  }

  get weight(): number {
    return 256 + 20 * this.#buckets.values.length + 10 * this.#pending.length;
  }

  /** The smallest value with at least `share` of the values at or below it. */
  quantile(share: number): number | null {
    if (this.#count === 0) return null;
    if ((this.#count - 1) / this.#count < share) return this.#greatest;
    this.#flush();
    const { values, counts } = this.#buckets;
    let index = 0;
    // Dividing, since 7 / 100 is 0.07 but 0.07 × 100 is more than 7.
    for (let below = counts[0]!; below / this.#count < share; ) below += counts[++index]!;
    return values[index]!;
  }

  get count(): number {
    return this.#count;
  }

  /** The value at a position from 1 to `count`, in ascending order. */
  at(rank: number): number {
    return this.quantile(rank / this.#count)!;
  }

  #flush(): void {
    if (this.#pending.length === 0) return;
    const values = Array.from(new Float64Array(this.#pending).sort());
    this.#pending = [];
    this.#absorb({ values, counts: values.map(() => 1) });
  }

  #absorb(incoming: Buckets): void {
    const { values, counts } = interleave(this.#buckets, incoming);
    // A value opens a bucket if it shares fewer than `#bits` bits with the one before it.
    const shared = values.map((value, index) => (index === 0 ? 0 : sharedBits(values[index - 1]!, value)));
    const openers = new Array<number>(doubleBits + 1).fill(0);
    for (const bits of shared) openers[bits]!++;
    let bucketCount = openers.slice(0, this.#bits).reduce((total, count) => total + count, 0);
    while (bucketCount > bucketsMax) bucketCount -= openers[--this.#bits]!;

    const buckets: Buckets = { values: [], counts: [] };
    for (let index = 0; index < values.length; index++) {
      if (shared[index]! < this.#bits) append(buckets, values[index]!, counts[index]!);
      else buckets.counts[buckets.counts.length - 1]! += counts[index]!;
    }
    this.#buckets = buckets;
  }
}

function append(buckets: Buckets, value: number, count: number): void {
  buckets.values.push(value);
  buckets.counts.push(count);
}

function interleave(left: Buckets, right: Buckets): Buckets {
  const all: Buckets = { values: [], counts: [] };
  let next = 0;
  for (let index = 0; index < left.values.length; index++) {
    const value = left.values[index]!;
    for (; next < right.values.length && right.values[next]! < value; next++) {
      append(all, right.values[next]!, right.counts[next]!);
    }
    append(all, value, left.counts[index]!);
  }
  for (; next < right.values.length; next++) append(all, right.values[next]!, right.counts[next]!);
  return all;
}

const pair = new DataView(new ArrayBuffer(16));

/** How many leading bits two doubles have in common: sign, exponent, then fraction. */
function sharedBits(left: number, right: number): number {
  pair.setFloat64(0, left);
  pair.setFloat64(8, right);
  const high = pair.getInt32(0) ^ pair.getInt32(8);
  return high !== 0 ? Math.clz32(high) : 32 + Math.clz32(pair.getInt32(4) ^ pair.getInt32(12));
}

export const median = numberAggregate("MEDIAN", Histogram, (histogram) => histogram.quantile(0.5));

export const percentile: Aggregate<Histogram> = {
  ...numberAggregate("PERCENTILE", Histogram, (histogram, share) => histogram.quantile(share)),
  parameter: { expected: "a number from 0 to 1, such as 0.95", accepts: (share) => share >= 0 && share <= 1 },
};

export const continuousPercentile: Aggregate<Histogram> = {
  ...percentile,
  name: "PERCENTILE_CONT",
  result(histogram, share) {
    if (histogram.count === 0) return null;
    const rank = 1 + share * (histogram.count - 1);
    const [below, above] = [histogram.at(Math.floor(rank)), histogram.at(Math.ceil(rank))];
    return below === above ? below : below * (1 - (rank % 1)) + above * (rank % 1);
  },
};

/** InfluxQL's PERCENTILE, which is out of 100 and rounds its rank. SQL cannot call it by this name. */
export const nearestRank: Aggregate<Histogram> = {
  ...numberAggregate("PERCENTILE OF 100", Histogram, (histogram, percent) => {
    const rank = Math.round((histogram.count * percent) / 100);
    return rank === 0 ? null : histogram.at(rank);
  }),
  parameter: { expected: "a number from 0 to 100", accepts: (percent) => percent >= 0 && percent <= 100 },
};
