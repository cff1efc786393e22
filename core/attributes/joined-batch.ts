import { Batch, type Column } from "../batch/batch.ts";
import { BatchBuilder } from "../batch/builder.ts";
import { textsMax } from "../batch/layout.ts";
import { Cell, type Row } from "../batch/row.ts";
import { keepSpecimens } from "../batch/specimens.ts";
import { getOrCreate } from "../lists.ts";
import type { Value } from "../protocol/data/reading.ts";
import { valueAt } from "../sql/evaluate/cursor.ts";
import { attributesAt, type History, joinedValue, keyOf } from "./history.ts";

/**
 * A batch as if its readings had been sent with their sources' attributes. Nothing is copied until a column or a row is
 * asked for. Its `bytes`, `sections` and `fields` are those that were sent; a `BatchCopier` makes a real batch of it.
 */
export class JoinedBatch extends Batch {
  readonly sent: Batch;
  /** By key. */
  readonly #names: ReadonlyMap<string, string>;
  /** By the text code of a source. */
  readonly #histories: readonly (History | undefined)[];
  readonly #columns = new Map<string, Column>();
  /** Those of the joined columns. Their codes follow the sent texts', so a text may have two, but only one in a column. */
  readonly #texts: string[] = [];
  #longestTextBytes: number | undefined;
  #cells: Map<string, Cell> | undefined;
  #keys: Map<Cell, string> | undefined;

  /** `names` has the attributes to join, by key. The rows of a source with no history must not be read. */
  constructor(sent: Batch, names: ReadonlyMap<string, string>, histories: readonly (History | undefined)[]) {
    super(sent.bytes);
    this.sent = sent;
    this.#names = names;
    this.#histories = histories;
  }

  override get textCount(): number {
    return this.sent.textCount + this.#texts.length;
  }

  override get longestTextBytes(): number {
    if (this.#longestTextBytes !== undefined) return this.#longestTextBytes;
    let longest = this.sent.longestTextBytes;
    for (const history of new Set(this.#histories))
      for (const change of history ?? [])
        for (const value of change) if (typeof value === "string") longest = Math.max(longest, value.length);
    this.#longestTextBytes = longest;
    return longest;
  }

  override text(code: number): string {
    const { sent } = this;
    return code <= sent.textCount ? sent.text(code) : this.#texts[code - sent.textCount - 1]!;
  }

  override column(name: string): Column {
    if (!this.#names.has(keyOf(name))) return this.sent.column(name);
    return getOrCreate(this.#columns, name, () => this.#columnOf(this.#valuesOf(name)));
  }

  override entries(row: number): [name: string, value: Value][] {
    const history = this.#histories[this.sources[row]!] ?? [];
    return joinedFields(this.sent.entries(row), history, this.times[row]!, this.#names);
  }

  override load(row: number, into: Row): void {
    this.sent.load(row, into);
    const history = this.#histories[this.sources[row]!];
    if (!history?.length) return;
    this.#cells ??= new Map();
    this.#keys ??= new Map();
    const attributes = attributesAt(history, this.times[row]!);
    const { cells } = into;
    let count = 0;
    for (const cell of cells) {
      const key = getOrCreate(this.#keys, cell, () => keyOf(String(cell.name)));
      if (attributes.get(key)?.wins) continue;
      attributes.delete(key);
      cells[count++] = cell;
    }
    cells.length = count;
    for (const [key, { value }] of attributes) {
      const cell = getOrCreate(this.#cells, key, () => new Cell(this.#names.get(key)!));
      cell.set(value);
      cells.push(cell);
    }
  }

  #valuesOf(name: string): Value[] {
    const { sent, sources, times, count } = this;
    const column = sent.column(name);
    const key = keyOf(name);
    const values = new Array<Value>(count);
    for (let row = 0; row < count; row++) {
      const history = this.#histories[sources[row]!];
      if (history === undefined) values[row] = null;
      else values[row] = joinedValue(history, key, times[row]!, valueAt(sent, column, row));
    }
    return values;
  }

  /** The most specific kind of column, since those are the fastest to group by and to add up. */
  #columnOf(values: Value[]): Column {
    const type = typeof values.find((value) => value !== null);
    if (values.some((value) => value !== null && typeof value !== type)) return { kind: "values", values };
    if (type === "number") {
      const numbers = new Float64Array(values.length);
      for (let row = 0; row < values.length; row++) numbers[row] = (values[row] as number | null) ?? Number.NaN;
      return { kind: "numbers", numbers };
    }
    if (type !== "string" || this.textCount + values.length > textsMax) return { kind: "values", values };
    const codes = new Uint16Array(values.length);
    const codeOfText = new Map<Value, number>();
    for (let row = 0; row < values.length; row++) {
      const text = values[row] as string | null;
      if (text === null) continue;
      let code = codeOfText.get(text);
      if (code === undefined) {
        code = this.sent.textCount + this.#texts.push(text);
        codeOfText.set(text, code);
      }
      codes[row] = code;
    }
    return { kind: "texts", codes };
  }
}

keepSpecimens(new JoinedBatch(new Batch(new BatchBuilder().finish().bytes), new Map(), []));

/** The readings without their attributes. */
export const asSent = (batch: Batch) => (batch instanceof JoinedBatch ? batch.sent : batch);

/** One reading's fields with its source's attributes. `names` has the spelling of each key. */
export function joinedFields(
  sent: readonly [name: string, value: Value][],
  history: History,
  timeMs: number,
  names: ReadonlyMap<string, string>,
): [name: string, value: Value][] {
  const attributes = attributesAt(history, timeMs);
  const fields = sent.filter(([name]) => !attributes.get(keyOf(name))?.wins);
  for (const [name] of fields) attributes.delete(keyOf(name));
  for (const [key, { value }] of attributes) fields.push([names.get(key)!, value]);
  return fields;
}
