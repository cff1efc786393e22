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

/** Where each of a row's numbers lies in `Workspace.rows`. */
const TIME = 0;
const SOURCE = 1;
const STAMPED = 2;
const CELLS_END = 3;
const ROW_WIDTH = 4;

/** What a builder gathers its rows in. */
interface Workspace {
  rows: Float64Array;
  /** Per cell, row by row: its column's index × 8 + its type, and its number or text code. */
  cellKeys: Int32Array;
  cellValues: Float64Array;
}

/** That of the last builder to finish, for the next: it is larger than the batch, and slow to allocate. */
let spareWorkspace: Workspace | undefined;

function takeWorkspace(): Workspace {
  const spare = spareWorkspace;
  spareWorkspace = undefined;
  return spare ?? { rows: new Float64Array(8), cellKeys: new Int32Array(8), cellValues: new Float64Array(8) };
}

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
  readonly #workspace = takeWorkspace();
  #cellCount = 0;

  /** Whether the batch stays within `sizes`, and its text codes, with this row. An empty batch takes any row. */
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
    const cellCount = cells.length;
    const rowStart = this.count++ * ROW_WIDTH;
    const cellsStart = this.#cellCount;
    this.#cellCount += cellCount;
    this.#makeRoom();

    const { rows, cellKeys: keys, cellValues: values } = this.#workspace;
    rows[rowStart + TIME] = row.timeMs;
    rows[rowStart + SOURCE] = this.#dictionary.codeOf(row.source);
    rows[rowStart + STAMPED] = row.stamped ? 1 : 0;
    rows[rowStart + CELLS_END] = this.#cellCount;

    const columns = this.#columns;
    for (let at = 0; at < cellCount; at++) {
      const cell = cells[at]!;
      const { type, columnHint } = cell;
      const hinted = columnHint < columns.length && columns[columnHint]!.filler === cell;
      const column = hinted ? columns[columnHint]! : this.#columnOf(cell);
      column.types |= type;
      column.cellCount++;
      keys[cellsStart + at] = (column.index << 3) | type;
      if (type === TEXT) values[cellsStart + at] = this.#dictionary.codeOf(cell.text);
      else values[cellsStart + at] = cell.number;
    }
  }

  /**
   * The batch, in a buffer of its own of exactly its size. Its identities are left for an `Identifier` to fill. This
   * ends the builder's use.
   */
  finish(): Sections {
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
    spareWorkspace = this.#workspace;
    return sections;
  }

  #makeRoom(): void {
    const workspace = this.#workspace;
    if (this.count * ROW_WIDTH > workspace.rows.length)
      workspace.rows = filledFrom(workspace.rows, new Float64Array(2 * workspace.rows.length));
    if (this.#cellCount <= workspace.cellKeys.length) return;
    workspace.cellKeys = filledFrom(workspace.cellKeys, new Int32Array(2 * this.#cellCount));
    workspace.cellValues = filledFrom(workspace.cellValues, new Float64Array(2 * this.#cellCount));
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

  #writeRows({ times, sources, stamped }: Sections): void {
    const { rows } = this.#workspace;
    for (let row = 0, at = 0; row < this.count; row++, at += ROW_WIDTH) {
      times[row] = rows[at + TIME]!;
      sources[row] = rows[at + SOURCE]!;
      stamped[row] = rows[at + STAMPED]!;
    }
  }

  #writeCells(sections: Sections): void {
    const { columnLanes, denseNumbers, denseTexts, sparseStarts } = sections;
    const count = this.count;
    const { rows, cellKeys: keys, cellValues: values } = this.#workspace;
    denseNumbers.fill(Number.NaN);
    let sparseCount = 0;
    for (let row = 0, cell = 0; row < count; row++) {
      for (const end = rows[row * ROW_WIDTH + CELLS_END]! | 0; cell < end; cell++) {
        const column = keys[cell]! >> 3;
        const type = keys[cell]! & 7;
        const value = values[cell]!;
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

function filledFrom<Numbers extends Int32Array | Float64Array>(old: Numbers, larger: Numbers): Numbers {
  larger.set(old);
  return larger;
}
