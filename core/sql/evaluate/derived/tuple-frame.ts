import type { Column, Tuple } from "../../plan/derived/plan.ts";
import { getColumn, type Json, type QueryOutput } from "../../plan/plan.ts";
import type { Frame } from "../operations/operation.ts";

/** Lets expressions read a tuple without copying it. One frame is reused for many tuples. */
export class TupleFrame implements Frame {
  readonly #read: readonly Column[];
  /** The start of the input window. */
  readonly start: number;
  tuple: Tuple = [];

  constructor(read: readonly Column[], start: number) {
    this.#read = read;
    this.start = start;
  }

  at(slot: number): Json {
    const { term, name, startOf } = this.#read[slot]!;
    if (term >= 0) return getColumn(this.tuple[term]!, name);
    return startOf === undefined || Object.keys(this.tuple[startOf]!).length > 0 ? this.start : null;
  }
}

/** Collects the output of one SELECT for one window. */
export interface Collector {
  /** Called for each tuple that passed WHERE. Must not keep the frame, which is reused. */
  add(frame: TupleFrame): void;
  /** Roughly, the size of the rows that it holds, if it holds any. */
  readonly characters?: number;
  finish(start?: number): Omit<QueryOutput, "readingCount">;
}
