import { type Column, windowStart } from "../../plan/derived/column-resolver.ts";
import type { Tuple } from "../../plan/derived/plan.ts";
import { getColumn, type Json, type QueryOutput } from "../../plan/plan.ts";
import type { Frame } from "../operations/operation.ts";

/** Lets expressions read a tuple where it lies. One serves for tuple after tuple. */
export class TupleFrame implements Frame {
  readonly #read: readonly Column[];
  /** Of the input window. */
  readonly start: number;
  tuple: Tuple = [];

  constructor(read: readonly Column[], start: number) {
    this.#read = read;
    this.start = start;
  }

  at(slot: number): Json {
    const column = this.#read[slot]!;
    return column === windowStart ? this.start : getColumn(this.tuple[column.term]!, column.name);
  }
}

/** Makes one SELECT's part of one window. */
export interface Collector {
  /** For each tuple that passed WHERE. Keeps no hold on the frame. */
  add(frame: TupleFrame): void;
  finish(): Omit<QueryOutput, "readingCount">;
}
