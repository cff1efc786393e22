import { sizes } from "../protocol/limits.ts";
import { Dictionary } from "./dictionary.ts";
import { cost, NO_LANE, NUMBER, Sections, type Shape, TEXT, textsMax } from "./layout.ts";
import type { Cell, Row } from "./row.ts";

interface ColumnDraft {
  readonly index: number;
  readonly nameCode: number;
  /** The cell that last filled this column, whose `columnHint` is therefore good. */
  filler: Cell;
  types: number;
  cellCount: number;
  lane: number;
}

/** Where each of a row's numbers lies in `#rows`. */
const TIME = 0;
const IDENTITY_LOW = 1;
const IDENTITY_HIGH = 2;
const SOURCE = 3;
const STAMPED = 4;
const CELLS_END = 5;
const ROW_WIDTH = 6;

/** The most that a row can add to a batch: as if all its names and texts were new, and all its cells sparse. */
export function rowBytesAtMost(row: Row): number {
  let bytes = cost.row + cost.sparseStart + cost.text + row.source.length;
  for (let at = 0; at < row.cellCount; at++) {
    const cell = row.cells[at]!;
    bytes += cost.sparseCell + cost.column + cost.text + cell.name.length;
    if (cell.type === TEXT) bytes += cost.text + cell.text.length;
  }
  return bytes;
}

/** Gathers rows, and lays them out as one batch once it knows how full each column is. */
export class BatchBuilder {
  count = 0;
  readonly #dictionary = new Dictionary();
  readonly #columns: ColumnDraft[] = [];
  readonly #columnsByNameCode = new Map<number, ColumnDraft>();
  readonly #rows: number[] = [];
  /** Per cell, row by row: its column's index × 8 + its type, and its number or text code. */
  readonly #cellKeys: number[] = [];
  readonly #cellValues: number[] = [];

  /** Whether the batch stays within `sizes`, and its text codes, with this row. An empty batch takes any row. */
  hasRoomFor(row: Row, rowBytes = rowBytesAtMost(row)): boolean {
    const bytesAtMost =
      cost.header +
      (this.count + 1) * (cost.row + cost.sparseStart) +
      this.#cellKeys.length * cost.sparseCell +
      this.#columns.length * cost.column +
      this.#dictionary.size * cost.text +
      this.#dictionary.byteLength;
    return (
      this.count === 0 ||
      (this.count < sizes.batchReadings &&
        bytesAtMost + rowBytes <= sizes.batchBytes &&
        this.#dictionary.size + 1 + 2 * row.cellCount <= textsMax)
    );
  }

  add(row: Row): void {
    const source = this.#dictionary.codeOf(row.source);
    for (let at = 0; at < row.cellCount; at++) {
      const cell = row.cells[at]!;
      const hinted = this.#columns[cell.columnHint];
      const column = hinted?.filler === cell ? hinted : this.#columnOf(cell);
      column.types |= cell.type;
      column.cellCount++;
      this.#cellKeys.push((column.index << 3) | cell.type);
      this.#cellValues.push(cell.type === TEXT ? this.#dictionary.codeOf(cell.text) : cell.number);
    }
    const { low, high } = row.identity;
    this.#rows.push(row.timeMs, low, high, source, row.stamped ? 1 : 0, this.#cellKeys.length);
    this.count++;
  }

  /** The batch, in a buffer of its own of exactly its size. */
  finish(): Uint8Array {
    if (this.#dictionary.size > textsMax) throw new Error("Too many texts for one batch: ask hasRoomFor before add.");
    const sections = Sections.allocate(this.#assignLanes());
    this.#dictionary.writeTo(sections);
    for (const column of this.#columns) {
      sections.columnNames[column.index] = column.nameCode;
      sections.columnLanes[column.index] = column.lane;
      sections.columnTypes[column.index] = column.types;
    }
    this.#writeRows(sections);
    this.#writeCells(sections);
    return sections.bytes;
  }

  #columnOf(cell: Cell): ColumnDraft {
    const nameCode = this.#dictionary.codeOf(cell.name);
    let column = this.#columnsByNameCode.get(nameCode);
    if (column === undefined) {
      column = { index: this.#columns.length, nameCode, filler: cell, types: 0, cellCount: 0, lane: NO_LANE };
      this.#columns.push(column);
      this.#columnsByNameCode.set(nameCode, column);
    }
    column.filler = cell;
    cell.columnHint = column.index;
    return column;
  }

  #assignLanes(): Shape {
    const shape = {
      rows: this.count,
      columns: this.#columns.length,
      numberLanes: 0,
      textLanes: 0,
      sparseCells: 0,
      texts: this.#dictionary.size,
      textBytes: this.#dictionary.byteLength,
    };
    for (const column of this.#columns) {
      const sparseBytes = column.cellCount * cost.sparseCell;
      if (column.types === NUMBER && this.count * 8 <= sparseBytes) column.lane = shape.numberLanes++;
      else if (column.types === TEXT && this.count * 2 <= sparseBytes) column.lane = shape.textLanes++;
      else {
        column.lane = NO_LANE;
        shape.sparseCells += column.cellCount;
      }
    }
    return shape;
  }

  #writeRows({ times, identities, sources, stamped }: Sections): void {
    const rows = this.#rows;
    for (let row = 0, at = 0; row < this.count; row++, at += ROW_WIDTH) {
      times[row] = rows[at + TIME]!;
      identities[2 * row] = rows[at + IDENTITY_LOW]!;
      identities[2 * row + 1] = rows[at + IDENTITY_HIGH]!;
      sources[row] = rows[at + SOURCE]!;
      stamped[row] = rows[at + STAMPED]!;
    }
  }

  #writeCells(sections: Sections): void {
    const { columnLanes, denseNumbers, denseTexts, sparseStarts } = sections;
    const count = this.count;
    denseNumbers.fill(Number.NaN);
    let sparseCount = 0;
    for (let row = 0, cell = 0; row < count; row++) {
      for (const end = this.#rows[row * ROW_WIDTH + CELLS_END]!; cell < end; cell++) {
        const column = this.#cellKeys[cell]! >> 3;
        const type = this.#cellKeys[cell]! & 7;
        const value = this.#cellValues[cell]!;
        const lane = columnLanes[column]!;
        if (lane === NO_LANE) {
          sections.sparseColumns[sparseCount] = column;
          sections.sparseTypes[sparseCount] = type;
          sections.sparseValues[sparseCount++] = value;
        } else if (type === NUMBER) denseNumbers[lane * count + row] = value;
        else denseTexts[lane * count + row] = value;
      }
      if (sparseCount > 0) sparseStarts[row + 1] = sparseCount;
    }
  }
}
