import type { Input } from "../aggregates/aggregate.ts";
import type { Batch } from "../batch/batch.ts";
import type { Value } from "../protocol/data/reading.ts";
import type { Cursor, Formula } from "../sql/evaluate/cursor.ts";

/** An aggregate's argument, evaluated for some rows of a batch. A column of numbers is used without copying. */
export class BatchInput implements Input {
  readonly numbers: Float64Array;
  readonly times: Float64Array;
  readonly second: Input | undefined;
  readonly #batch: Batch;
  /** The values that are neither numbers nor NULL; undefined if there are none. */
  readonly #others: Value[] | undefined;

  constructor(cursor: Cursor, formula: Formula, rows: Uint16Array, second?: Formula) {
    const { batch } = cursor;
    this.second = second && new BatchInput(cursor, second, rows);
    this.#batch = batch;
    this.times = batch.times;
    const column = cursor.column(formula);
    if (column?.kind === "numbers") {
      this.numbers = column.numbers;
      return;
    }
    this.numbers = new Float64Array(batch.count);
    for (let index = 0; index < rows.length; index++) {
      const row = rows[index]!;
      const value = cursor.value(formula, row);
      this.numbers[row] = typeof value === "number" ? value : Number.NaN;
      if (typeof value === "number" || value === null) continue;
      this.#others ??= new Array(batch.count);
      this.#others[row] = value;
    }
  }

  value(row: number): Value {
    const number = this.numbers[row]!;
    return Number.isNaN(number) ? (this.#others?.[row] ?? null) : number;
  }

  source(row: number): string {
    return this.#batch.source(row);
  }
}
