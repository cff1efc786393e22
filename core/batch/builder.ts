import { sizes } from "../protocol/limits.ts";
import { Dictionary } from "./dictionary.ts";
import { type CellType, cost, NO_LANE, NUMBER, Sections, type Shape, TEXT, textsMax } from "./layout.ts";
import type { Cell, Row } from "./row.ts";

interface ColumnDraft {
  readonly index: number;
  readonly nameCode: number;
  /** The cell that last filled this column. That cell's `columnHint` is valid. */
  filler: Cell;
  types: number;
  cellCount: number;
  lane: number;
}

/** Consecutive rows that were filled from the same cells, with the same types. */
interface Run {
  readonly firstRow: number;
  rowCount: number;
  /** Where its rows start in `#values`. */
  readonly valuesStart: number;
  readonly places: { cell: Cell; type: CellType; column: ColumnDraft }[];
}

/** The layout of a row in `#values`: these three numbers, and then each cell's number or text code. */
const TIME = 0;
const SOURCE = 1;
const STAMPED = 2;
const CELLS = 3;

/** The last finished builder's `#values`, for reuse: the array is larger than the batch, and slow to allocate. */
let spareValues: Float64Array | undefined;

/** The most that a row can add to a batch: as if all its names and texts were new, and all its cells sparse. */
export function rowBytesAtMost(row: Row): number {
  let bytes = cost.row + cost.sparseStart + cost.text + row.source.length;
  for (const cell of row.cells) {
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
  readonly #runs: Run[] = [];
  #values: Float64Array;
  #cellCount = 0;

  constructor() {
    this.#values = spareValues ?? new Float64Array(64);
    spareValues = undefined;
  }

  /** Whether this row fits within `sizes` and the limit on text codes. An empty batch takes any row. */
  hasRoomFor(row: Row, rowBytes = rowBytesAtMost(row)): boolean {
    const bytesAtMost =
      cost.header +
      (this.count + 1) * (cost.row + cost.sparseStart) +
      this.#cellCount * cost.sparseCell +
      this.#columns.length * cost.column +
      this.#dictionary.size * cost.text +
      this.#dictionary.byteLength;
    return (
      this.count === 0 ||
      (this.count < sizes.batchReadings &&
        bytesAtMost + rowBytes <= sizes.batchBytes &&
        this.#dictionary.size + 1 + 2 * row.cells.length <= textsMax)
    );
  }

  add(row: Row): void {
    const { cells } = row;
    const start = CELLS * this.count + this.#cellCount;
    const end = start + CELLS + cells.length;
    if (end > this.#values.length) this.#grow(2 * end);
    const values = this.#values;
    values[start + TIME] = row.timeMs;
    values[start + SOURCE] = this.#dictionary.codeOf(row.source);
    values[start + STAMPED] = row.stamped ? 1 : 0;

    if (!this.#continuesRun(cells)) this.#startRun(cells, start);
    for (let at = 0; at < cells.length; at++) {
      const cell = cells[at]!;
      if (cell.type === TEXT) values[start + CELLS + at] = this.#dictionary.codeOf(cell.text);
      else values[start + CELLS + at] = cell.number;
    }
    this.#runs[this.#runs.length - 1]!.rowCount++;
    this.#cellCount += cells.length;
    this.count++;
  }

  /** Returns the batch in its own exact buffer, for an `Identifier` to fill in. The builder cannot be used again. */
  finish(): Sections {
    if (this.#dictionary.size > textsMax) throw new Error("Too many texts for one batch: ask hasRoomFor before add.");
    const sections = Sections.allocate(this.#assignLanes());
    this.#dictionary.writeTo(sections);
    for (const column of this.#columns) {
      sections.columnNames[column.index] = column.nameCode;
      sections.columnLanes[column.index] = column.lane;
      sections.columnTypes[column.index] = column.types;
    }
    sections.denseNumbers.fill(Number.NaN);
    for (const run of this.#runs) this.#writeRun(run, sections);
    spareValues = this.#values;
    return sections;
  }

  #grow(length: number): void {
    const values = new Float64Array(length);
    values.set(this.#values);
    this.#values = values;
  }

  #continuesRun(cells: readonly Cell[]): boolean {
    if (this.count === 0) return false;
    const { places } = this.#runs[this.#runs.length - 1]!;
    if (places.length !== cells.length) return false;
    for (let at = 0; at < places.length; at++) {
      const { cell, type } = places[at]!;
      if (cell !== cells[at] || cell.type !== type) return false;
    }
    return true;
  }

  #startRun(cells: readonly Cell[], valuesStart: number): void {
    const places = cells.map((cell) => {
      const column = this.#columnOf(cell);
      column.types |= cell.type;
      // Codes are given in order of first sight, and a cell's text comes before the next cell's name.
      if (cell.type === TEXT) this.#dictionary.codeOf(cell.text);
      return { cell, type: cell.type, column };
    });
    this.#runs.push({ firstRow: this.count, rowCount: 0, valuesStart, places });
  }

  #columnOf(cell: Cell): ColumnDraft {
    const hinted = cell.columnHint < this.#columns.length ? this.#columns[cell.columnHint] : undefined;
    if (hinted?.filler === cell) return hinted;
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
    for (const { rowCount, places } of this.#runs) for (const { column } of places) column.cellCount += rowCount;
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

  /** Writes a column at a time, which keeps the loops short. */
  #writeRun({ firstRow, rowCount, valuesStart, places }: Run, sections: Sections): void {
    const { times, sources, stamped, denseNumbers, denseTexts, sparseStarts } = sections;
    const values = this.#values;
    const width = CELLS + places.length;
    const endRow = firstRow + rowCount;
    for (let row = firstRow, at = valuesStart; row < endRow; row++, at += width) {
      times[row] = values[at + TIME]!;
      sources[row] = values[at + SOURCE]!;
      stamped[row] = values[at + STAMPED]!;
    }
    if (sparseStarts.length > 0) {
      const sparseWidth = places.reduce((count, { column }) => count + Number(column.lane === NO_LANE), 0);
      for (let row = firstRow; row < endRow; row++) sparseStarts[row + 1] = sparseStarts[row]! + sparseWidth;
    }

    for (let place = 0, sparsePlace = 0; place < places.length; place++) {
      const { type, column } = places[place]!;
      const laneStart = column.lane * this.count;
      let at = valuesStart + CELLS + place;
      if (column.lane === NO_LANE) {
        for (let row = firstRow; row < endRow; row++, at += width) {
          const cell = sparseStarts[row]! + sparsePlace;
          sections.sparseColumns[cell] = column.index;
          sections.sparseTypes[cell] = type;
          sections.sparseValues[cell] = values[at]!;
        }
        sparsePlace++;
      } else if (type === NUMBER) {
        for (let row = firstRow; row < endRow; row++, at += width) denseNumbers[laneStart + row] = values[at]!;
      } else for (let row = firstRow; row < endRow; row++, at += width) denseTexts[laneStart + row] = values[at]!;
    }
  }
}
