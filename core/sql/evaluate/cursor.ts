import type { Batch, Column } from "../../batch/batch.ts";
import { getOrCreate } from "../../lists.ts";
import type { Value } from "../../protocol/data/reading.ts";
import { longestText } from "../cost.ts";
import type { Expression } from "../parse/expression.ts";
import { evaluator } from "./evaluate.ts";
import type { Evaluate, Frame } from "./operations/operation.ts";
import { unquotedColumn } from "./unquoted-column.ts";

const longFromCharacters = 64;

/** A compiled expression over one reading. */
export interface Formula {
  readonly evaluate: Evaluate;
  /** Set if it is a bare column, which can then be read whole. */
  readonly slot: number | undefined;
}

/** Numbers the columns that some formulas read, so that each is looked up once a batch instead of once a row. */
export class Scope {
  readonly #slots = new Map<string, { slot: number; name: string; unquotes: boolean }>();

  formula(expression: Expression): Formula {
    const column = expression.kind === "call" && expression.name === "UNQUOTE" ? expression.operands[0]! : expression;
    return {
      evaluate: evaluator(expression, (name, unquotes) => this.#slotOf(name, unquotes)),
      slot: column.kind === "reference" ? this.#slotOf(column.name, column !== expression) : undefined,
    };
  }

  /** The cursor can evaluate only the formulas that were made before it. */
  open(batch: Batch): Cursor {
    const columns: Column[] = [];
    for (const { name, unquotes } of this.#slots.values()) columns.push(columnOf(batch, name, unquotes));
    return new Cursor(batch, columns);
  }

  /** Adds up, over some rows, the longest text that the formulas read in each. Text of a usual length counts as none. */
  longCharacters(batch: Batch, rows: ArrayLike<number>): number {
    if (batch.longestTextBytes <= longFromCharacters) return 0;
    const columns = Array.from(this.#slots.values(), ({ name }) => columnOf(batch, name));
    const longestIn = (row: number) => longestText(columns.map((column) => valueAt(batch, column, row)));
    return Array.from(rows, longestIn).reduce((sum, length) => sum + (length > longFromCharacters ? length : 0), 0);
  }

  #slotOf(name: string, unquotes = false): number {
    return getOrCreate(this.#slots, `${unquotes} ${name}`, () => ({ slot: this.#slots.size, name, unquotes })).slot;
  }
}

/** Evaluates a scope's formulas on the rows of one batch. */
export class Cursor implements Frame {
  readonly batch: Batch;
  readonly #columns: readonly Column[];
  #row = 0;

  constructor(batch: Batch, columns: readonly Column[]) {
    this.batch = batch;
    this.#columns = columns;
  }

  value(formula: Formula, row: number): Value {
    this.#row = row;
    // Only aggregates make lists, and a formula has none.
    return formula.evaluate(this) as Value;
  }

  column(formula: Formula): Column | undefined {
    return formula.slot === undefined ? undefined : this.#columns[formula.slot];
  }

  /** The rows on which the condition is TRUE; all of them if there is none. */
  filter(condition: Formula | undefined, rows: Uint16Array): Uint16Array {
    if (!condition) return rows;
    const passed = new Uint16Array(rows.length);
    let count = 0;
    for (let index = 0; index < rows.length; index++) {
      if (this.value(condition, rows[index]!) === true) passed[count++] = rows[index]!;
    }
    return count === rows.length ? rows : passed.slice(0, count);
  }

  at(slot: number): Value {
    return valueAt(this.batch, this.#columns[slot]!, this.#row);
  }
}

/** What a reference of this name reads: a field, or the built-in `source` or `time`. `unquotes` affects only fields. */
export function columnOf(batch: Batch, name: string, unquotes = false): Column {
  if (name === "source") return { kind: "texts", codes: batch.sources };
  if (name === "time") return { kind: "numbers", numbers: batch.times };
  return unquotes ? unquotedColumn(batch, name) : batch.column(name);
}

export function valueAt(batch: Batch, column: Column, row: number): Value {
  switch (column.kind) {
    case "numbers": {
      const number = column.numbers[row]!;
      return Number.isNaN(number) ? null : number;
    }
    case "texts": {
      const code = column.codes[row]!;
      return code === 0 ? null : batch.text(code);
    }
    case "values":
      return column.values[row]!;
  }
}
