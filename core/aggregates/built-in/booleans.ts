import type { Aggregate, Input, Json, Summary } from "../aggregate.ts";

/** Which of TRUE and FALSE have been seen. */
class Truths implements Summary {
  static readonly kind = "truths-seen";
  static readonly takes = "any";
  readonly weight = 32;
  hasTrue = false;
  hasFalse = false;

  add(input: Input, row: number): void {
    const value = input.value(row);
    this.hasTrue ||= value === true;
    this.hasFalse ||= value === false;
  }

  merge(other: Truths): void {
    this.hasTrue ||= other.hasTrue;
    this.hasFalse ||= other.hasFalse;
  }

  encode(): Json {
    return [this.hasTrue, this.hasFalse];
  }

  restore(encoded: Json): void {
    [this.hasTrue, this.hasFalse] = encoded as [boolean, boolean];
  }
}

function booleanAggregate(name: string, result: (truths: Truths) => boolean): Aggregate<Truths> {
  return {
    name,
    summary: Truths,
    gives: "boolean",
    expects: "boolean",
    result: (truths) => (truths.hasTrue || truths.hasFalse ? result(truths) : null),
  };
}

export const boolOr = booleanAggregate("BOOL_OR", ({ hasTrue }) => hasTrue);
export const boolAnd = booleanAggregate("BOOL_AND", ({ hasFalse }) => !hasFalse);
