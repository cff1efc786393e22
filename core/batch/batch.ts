import { append } from "../lists.ts";
import type { Value } from "../protocol/data/reading.ts";
import { BOOLEAN, type CellType, NO_LANE, NUMBER, Sections, TEXT } from "./layout.ts";
import { Cell, type Row, type Span } from "./row.ts";
import { decodeUtf8 } from "./utf8.ts";

/** One field across all rows. Its arrays may be views of the batch's bytes, and must not be written to. */
export type Column =
  /** NaN is NULL. */
  | { kind: "numbers"; numbers: Float64Array }
  /** 0 is NULL; `batch.text(code)` is the text. Within a batch, equal texts have equal codes. */
  | { kind: "texts"; codes: Uint16Array }
  /** Mixed types or booleans; also a field that no row has. */
  | { kind: "values"; values: Value[] };

export type FieldType = "number" | "text" | "boolean";

export const typeOf = (value: Value) => (typeof value === "string" ? "text" : (typeof value as FieldType));

const typeBits = { number: NUMBER, text: TEXT, boolean: BOOLEAN } as const;
const fieldTypes = Object.keys(typeBits) as FieldType[];

/** Readings in columns, read in place from the bytes that `layout.ts` describes. */
export class Batch {
  readonly bytes: Uint8Array;
  readonly count: number;
  /** Unix ms, with a fraction down to whole microseconds. */
  readonly times: Float64Array;
  /** A 64-bit hash per row, as two words. */
  readonly identities: Uint32Array;
  /** 1 where the reading had no time of its own, and was stamped on arrival. */
  readonly stamped: Uint8Array;
  /** The text code of each row's source. */
  readonly sources: Uint16Array;
  /** For code that copies or encodes whole columns. They must not be written to. */
  readonly sections: Sections;

  #longestTextBytes: number | undefined;
  #texts: (string | undefined)[] | undefined;
  #columns: Map<string, Column> | undefined;
  #indexesByLowerName: Map<string, number[]> | undefined;
  #denseIndexes: number[] | undefined;
  #cells: (Cell | undefined)[] | undefined;

  /** Copies the bytes only if they do not start on a multiple of 8. Throws on an unknown format version. */
  constructor(bytes: Uint8Array) {
    const sections = Sections.open(bytes);
    this.sections = sections;
    this.bytes = sections.bytes;
    this.count = sections.times.length;
    this.times = sections.times;
    this.identities = sections.identities;
    this.stamped = sections.stamped;
    this.sources = sections.sources;
  }

  /** Text codes run from 1 to this. */
  get textCount(): number {
    return this.sections.textEnds.length - 1;
  }

  get longestTextBytes(): number {
    const { textEnds } = this.sections;
    this.#longestTextBytes ??= textEnds.reduce((most, end, code) => Math.max(most, end - (textEnds[code - 1] ?? 0)), 0);
    return this.#longestTextBytes;
  }

  text(code: number): string {
    const { textBytes, textEnds } = this.sections;
    this.#texts ??= new Array(textEnds.length);
    this.#texts[code] ??= decodeUtf8(textBytes, textEnds[code - 1] ?? 0, textEnds[code]!);
    return this.#texts[code];
  }

  source(row: number): string {
    return this.text(this.sources[row]!);
  }

  /** Every field that some row has, in order of first sight. */
  fields(): { name: string; types: FieldType[] }[] {
    return Array.from(this.sections.columnTypes, (bits, index) => ({
      name: this.#name(index),
      types: fieldTypes.filter((type) => bits & typeBits[type]),
    }));
  }

  /**
   * The field of this name, in any letter case. Each row gives the exact spelling if it has it, and otherwise its first
   * spelling in sorted order, so a row's value never depends on which rows share its batch.
   */
  column(name: string): Column {
    this.#columns ??= new Map();
    let column = this.#columns.get(name);
    if (column === undefined) {
      const indexes = this.#spellingsOf(name);
      column = (indexes.length === 1 ? this.#lane(indexes[0]!) : undefined) ?? this.#coalesce(indexes);
      this.#columns.set(name, column);
    }
    return column;
  }

  /** A row's fields that are not NULL, without source and time. They may not be in the order that was sent. */
  entries(row: number): [name: string, value: Value][] {
    const entries: [string, Value][] = [];
    this.#eachCell(row, (index, type, stored) => entries.push([this.#name(index), this.#value(type, stored)]));
    return entries;
  }

  /** Whether each field that a row was sent with is one of these. It is much cheaper than `entries`. */
  hasOnly(row: number, names: ReadonlySet<string>): boolean {
    let hasOnly = true;
    this.#eachCell(row, (index) => (hasOnly &&= names.has(this.#name(index))));
    return hasOnly;
  }

  /** Loads a row for another batch's builder, without making strings. Its cells are valid until the next call. */
  load(row: number, into: Row): void {
    this.#point(into.source, this.sources[row]!);
    into.timeMs = this.times[row]!;
    into.stamped = this.stamped[row] === 1;
    const { cells } = into;
    let count = 0;
    this.#eachCell(row, (index, type, stored) => {
      const cell = this.#cellFor(index);
      cell.type = type as CellType;
      if (type === TEXT) this.#point(cell.text, stored);
      else cell.number = stored;
      cells[count++] = cell;
    });
    if (cells.length > count) cells.length = count;
  }

  /** Calls back with each of a row's cells that is not NULL, and the index of its column. */
  #eachCell(row: number, onCell: (index: number, type: number, stored: number) => void): void {
    const { columnLanes, columnTypes, sparseStarts, sparseColumns, sparseTypes, sparseValues } = this.sections;
    this.#denseIndexes ??= [...columnLanes.keys()].filter((index) => columnLanes[index] !== NO_LANE);
    for (const index of this.#denseIndexes) {
      const stored = this.#denseCell(index, row);
      if (!Number.isNaN(stored)) onCell(index, columnTypes[index]!, stored);
    }
    if (sparseStarts.length === 0) return;
    for (let cell = sparseStarts[row]!; cell < sparseStarts[row + 1]!; cell++) {
      onCell(sparseColumns[cell]!, sparseTypes[cell]!, sparseValues[cell]!);
    }
  }

  #cellFor(index: number): Cell {
    const { columnNames } = this.sections;
    this.#cells ??= new Array(columnNames.length);
    let cell = this.#cells[index];
    if (cell === undefined) {
      cell = new Cell("");
      this.#point(cell.name, columnNames[index]!);
      this.#cells[index] = cell;
    }
    return cell;
  }

  #point(span: Span, code: number): void {
    const { textBytes, textEnds } = this.sections;
    span.point(textBytes, textEnds[code - 1]!, textEnds[code]!);
  }

  #name(index: number): string {
    return this.text(this.sections.columnNames[index]!);
  }

  #value(type: number, stored: number): Value {
    if (type === NUMBER) return stored;
    return type === TEXT ? this.text(stored) : stored === 1;
  }

  /** A number or a text code; NaN for NULL in both. */
  #denseCell(index: number, row: number): number {
    const { columnLanes, columnTypes, denseNumbers, denseTexts } = this.sections;
    const at = columnLanes[index]! * this.count + row;
    return columnTypes[index] === NUMBER ? denseNumbers[at]! : denseTexts[at] || Number.NaN;
  }

  /** The stored columns that match a name in any letter case, best first. */
  #spellingsOf(name: string): number[] {
    if (this.#indexesByLowerName === undefined) {
      this.#indexesByLowerName = new Map();
      for (const index of this.sections.columnNames.keys())
        append(this.#indexesByLowerName, this.#name(index).toLowerCase(), index);
    }
    const sortKey = (index: number) => (this.#name(index) === name ? "" : this.#name(index));
    const indexes = this.#indexesByLowerName.get(name.toLowerCase()) ?? [];
    return indexes.toSorted((left, right) => (sortKey(left) < sortKey(right) ? -1 : 1));
  }

  /** A view of a stored column, if it is dense. */
  #lane(index: number): Column | undefined {
    const { columnLanes, columnTypes, denseNumbers, denseTexts } = this.sections;
    if (columnLanes[index] === NO_LANE) return undefined;
    const start = columnLanes[index]! * this.count;
    return columnTypes[index] === NUMBER
      ? { kind: "numbers", numbers: denseNumbers.subarray(start, start + this.count) }
      : { kind: "texts", codes: denseTexts.subarray(start, start + this.count) };
  }

  #coalesce(indexes: number[]): Column {
    const types = indexes.reduce((bits, index) => bits | this.sections.columnTypes[index]!, 0);
    if (types === NUMBER) {
      const numbers = new Float64Array(this.count).fill(Number.NaN);
      this.#visit(indexes, (row, _type, stored) => (numbers[row] = stored));
      return { kind: "numbers", numbers };
    }
    if (types === TEXT) {
      const codes = new Uint16Array(this.count);
      this.#visit(indexes, (row, _type, stored) => (codes[row] = stored));
      return { kind: "texts", codes };
    }
    const values = new Array<Value>(this.count).fill(null);
    if (types !== 0) this.#visit(indexes, (row, type, stored) => (values[row] = this.#value(type, stored)));
    return { kind: "values", values };
  }

  /** Calls back with cells of these columns. A row's last call is for the first of the columns that it has. */
  #visit(indexes: number[], onCell: (row: number, type: number, stored: number) => void): void {
    const { columnLanes, columnTypes, sparseStarts, sparseColumns, sparseTypes, sparseValues } = this.sections;
    const priorities = new Uint16Array(columnLanes.length);
    for (const [rank, index] of indexes.entries()) priorities[index] = indexes.length - rank;
    const denseIndexes = indexes.filter((index) => columnLanes[index] !== NO_LANE);
    const anySparse = denseIndexes.length < indexes.length;

    for (let row = 0; row < this.count; row++) {
      let bestPriority = 0;
      for (const index of denseIndexes) {
        const stored = this.#denseCell(index, row);
        if (Number.isNaN(stored)) continue;
        bestPriority = priorities[index]!;
        onCell(row, columnTypes[index]!, stored);
        break;
      }
      if (!anySparse) continue;
      for (let cell = sparseStarts[row]!; cell < sparseStarts[row + 1]!; cell++) {
        const priority = priorities[sparseColumns[cell]!]!;
        if (priority <= bestPriority) continue;
        bestPriority = priority;
        onCell(row, sparseTypes[cell]!, sparseValues[cell]!);
      }
    }
  }
}
