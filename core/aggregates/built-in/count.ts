import type { Json, Summary } from "../aggregate.ts";
import { numberAggregate } from "./define.ts";

class Count implements Summary {
  static readonly kind = "count";
  static readonly takes = "any";
  count = 0;

  add(): void {
    this.count++;
  }

  merge(other: Count): void {
    this.count += other.count;
  }

  encode(): Json {
    return this.count;
  }

  restore(encoded: Json): void {
    this.count = encoded as number;
  }

  get weight(): number {
    return 32;
  }
}

export const count = numberAggregate("COUNT", Count, ({ count }) => count);
