import type { Value } from "../protocol/data/reading.ts";

export type Json = Value | Json[] | { [key: string]: Json };

/** An aggregate's argument over one batch, by row. Passing rows instead of values keeps numbers off the heap. */
export interface Input {
  /** NaN where the value is not a number. */
  readonly numbers: Float64Array;
  /** Unix ms. */
  readonly times: Float64Array;
  value(row: number): Value;
  source(row: number): string;
  /** The second argument, if the summary has `takesSecond`. */
  readonly second?: Input | undefined;
}

/** The running state of an aggregate for one group, also called an accumulator. A new one is empty. */
export interface Summary {
  /** Called only for rows whose value is not NULL and has the type that `SummaryKind.takes` names. */
  add(input: Input, row: number): void;
  /**
   * Associative and commutative up to rounding, since the cell tree regroups partials. Need not be idempotent: the
   * ledger drops repeats. Must not change the value of `other`, or share anything mutable with it.
   */
  merge(other: this): void;
  /** Must survive JSON.stringify. This form is stored, so later releases must be able to read it. */
  encode(): Json;
  /** Called on a new summary, with what `encode` gave. */
  restore(encoded: Json): void;
  /** Rough bytes in memory, in constant time. */
  readonly weight: number;
  /** For a summary of series: whether it has lost readings that came out of order. */
  readonly isTangled?: boolean;
  /** For a summary of series: stops following them, for good, as there is no room or they are of many groups. */
  abandon?(): void;
}

export interface SummaryKind<State extends Summary = Summary> {
  /** Names the kind in stored partials. */
  readonly kind: string;
  /** With "number", a number in quotes reaches it as a number. */
  readonly takes: "number" | "any";
  /** Set if `takes` is "any", but numbers in quotes should still arrive as numbers. */
  readonly prefersNumbers?: true;
  /** Set if it has a second argument that varies by reading. That may be NULL, and numbers in quotes reach it as numbers. */
  readonly takesSecond?: true;
  /** Set if it follows each source through time, and so needs the readings on either side of a window: see core/series. */
  readonly series?: true;
  /** Set if, as well, each value holds until the next. `size` is then the longest that one may hold, in ms. */
  readonly holds?: true;
  /** Set if it calls `Input.source`. A derived query reads a row's `source` column only then. */
  readonly readsSource?: true;
  /** `size` is the aggregate's parameter if `sizesSummary` is set, and 0 otherwise. */
  new (size: number): State;
}

/** An SQL aggregate function: a summary and a way to read it. Functions with one kind and argument share a summary. */
export interface Aggregate<State extends Summary = Summary> {
  /** In upper case. */
  readonly name: string;
  /** Whether it is written `NAME(DISTINCT x)`. */
  readonly distinct?: true;
  /** A constant number that follows the argument. */
  readonly parameter?: {
    /** Completes "The second argument must be …". */
    readonly expected: string;
    readonly sizesSummary?: true;
    accepts(value: number): boolean;
  };
  readonly summary: SummaryKind<State>;
  /** "argument": one of the argument's own values. */
  readonly gives: "number" | "text" | "boolean" | "list" | "argument";
  /** The type that its last argument must have to count, if the summary checks that itself. Others get a warning. */
  readonly expects?: "number" | "boolean";
  /** The work of `result` in steps of about ten nanoseconds, if that is far more than reading the state. */
  readonly resultSteps?: number;
  /** For a list: whether `result` leaves values out because of a size limit. */
  isCut?(state: State): boolean;
  /** Shares nothing mutable with `state`. The caller turns a number that is not finite into NULL. */
  result(state: State, parameter: number): Json;
}

/** JSON has no infinities, NaN or -0, so those travel as text. `Number` reads either form back. */
export function encodeNumber(value: number): number | string {
  if (Object.is(value, -0)) return "-0";
  return Number.isFinite(value) ? value : String(value);
}

/** Rough bytes that a value takes in a collection. */
export function weigh(value: Value): number {
  return typeof value === "string" ? 40 + 2 * value.length : 24;
}
