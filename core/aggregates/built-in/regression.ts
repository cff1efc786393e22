import { encodeNumber, type Input, type Json, type Summary } from "../aggregate.ts";
import { numberAggregate } from "./define.ts";

const fields = ["count", "originX", "originY", "meanX", "meanY", "xx", "yy", "xy"] as const;

/**
 * Welford's method for pairs. The means are measured from the first pair seen, since a mean near a Unix time in ms has
 * too few digits left for readings that are milliseconds apart.
 */
abstract class Pairs implements Summary {
  static readonly takes = "number";
  readonly weight = 160;
  count = 0;
  originX = 0;
  originY = 0;
  meanX = 0;
  meanY = 0;
  /** Sums of the products of distances from the means. */
  xx = 0;
  yy = 0;
  xy = 0;

  abstract add(input: Input, row: number): void;

  protected addPair(x: number, y: number): void {
    if (this.count === 0) [this.originX, this.originY] = [x, y];
    this.#join(1, x - this.originX - this.meanX, y - this.originY - this.meanY);
  }

  merge(other: Pairs): void {
    if (other.count === 0) return;
    if (this.count === 0) [this.originX, this.originY] = [other.originX, other.originY];
    const distanceX = other.originX - this.originX + (other.meanX - this.meanX);
    const distanceY = other.originY - this.originY + (other.meanY - this.meanY);
    this.#join(other.count, distanceX, distanceY);
    this.xx += other.xx;
    this.yy += other.yy;
    this.xy += other.xy;
  }

  encode(): Json {
    return fields.map((field) => encodeNumber(this[field]));
  }

  restore(encoded: Json): void {
    for (const [index, field] of fields.entries()) this[field] = Number((encoded as Json[])[index]);
  }

  /** Takes in `count` pairs whose means lie at these distances from ours. */
  #join(count: number, distanceX: number, distanceY: number): void {
    const share = count / (this.count + count);
    const weight = this.count * share;
    this.xx += weight * distanceX * distanceX;
    this.yy += weight * distanceY * distanceY;
    this.xy += weight * distanceX * distanceY;
    this.meanX += share * distanceX;
    this.meanY += share * distanceY;
    this.count += count;
  }
}

class AgainstTime extends Pairs {
  static readonly kind = "pairs-with-time";

  add(input: Input, row: number): void {
    this.addPair(input.times[row]!, input.numbers[row]!);
  }
}

class AgainstSecond extends Pairs {
  static readonly kind = "pairs-of-arguments";
  static readonly takesSecond = true;

  add(input: Input, row: number): void {
    const x = input.second!.numbers[row]!;
    if (!Number.isNaN(x)) this.addPair(x, input.numbers[row]!);
  }
}

/** Once a sum of squares has overflowed, what the others hold depends on the order of the readings. */
const isSound = ({ xx, yy }: Pairs) => Number.isFinite(xx) && Number.isFinite(yy) && xx > 0;

export const slope = numberAggregate("SLOPE", AgainstTime, (pairs) =>
  isSound(pairs) ? (1000 * pairs.xy) / pairs.xx : null,
);

export const correlation = {
  ...numberAggregate("CORR", AgainstSecond, (pairs) => {
    const { xx, yy, xy } = pairs;
    return isSound(pairs) && yy > 0 ? Math.max(-1, Math.min(1, xy / Math.sqrt(xx) / Math.sqrt(yy))) : null;
  }),
  expects: "number" as const,
};
