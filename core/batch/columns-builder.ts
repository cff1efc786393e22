import { append } from "../lists.ts";
import { Dictionary } from "./dictionary.ts";
import { type CellType, cost, type Extras, NO_LANE, NUMBER, Sections, TEXT } from "./layout.ts";
import { Span } from "./row.ts";

/** A field's values of one type, and the row of each. `rows` is null if every row has one. */
interface Part {
  type: CellType;
  values: Float64Array;
  rows: Uint16Array | null;
}

/** Lays out a batch from whole columns. The caller sees to it that they have no more than `textsMax` texts and names. */
export class ColumnsBuilder {
  /** Gives the codes for sources and for text values. */
  readonly texts = new Dictionary();
  readonly #rowCount: number;
  readonly #partsByNameCode = new Map<number, Part[]>();

  constructor(rowCount: number) {
    this.#rowCount = rowCount;
  }

  /** A text is its code, and a boolean 0 or 1. A row may have only one value under a name. Nothing is copied yet. */
  add(name: string, type: CellType, values: Float64Array, rows: Uint16Array | null): void {
    if (values.length > 0) append(this.#partsByNameCode, this.texts.codeOf(Span.of(name)), { type, values, rows });
  }

  /** A batch with its fields and texts. The caller fills in the rest. `zeroed` is as for `Sections.allocate`. */
  finish(extras: Extras, zeroed?: (length: number) => Uint8Array): Sections {
    const rows = this.#rowCount;
    const { size: texts, byteLength: textBytes } = this.texts;
    const columns = [...this.#partsByNameCode];
    const shape = { rows, columns: columns.length, numberLanes: 0, textLanes: 0, sparseCells: 0, texts, textBytes };
    const lanes = columns.map(([, parts]) => {
      const cells = parts.reduce((count, { values }) => count + values.length, 0);
      const type = parts.length === 1 ? parts[0]!.type : undefined;
      if (type === NUMBER && rows * 8 <= cells * cost.sparseCell) return shape.numberLanes++;
      if (type === TEXT && rows * 2 <= cells * cost.sparseCell) return shape.textLanes++;
      shape.sparseCells += cells;
      return NO_LANE;
    });

    const sections = Sections.allocate(shape, extras, zeroed);
    this.texts.writeTo(sections);
    sections.columnLanes.set(lanes);
    const sparse: (Part & { column: number })[] = [];
    for (const [column, [nameCode, parts]] of columns.entries()) {
      sections.columnNames[column] = nameCode;
      for (const part of parts) {
        sections.columnTypes[column]! |= part.type;
        if (lanes[column] === NO_LANE) sparse.push({ ...part, column });
        else writeLane(sections, lanes[column]! * rows, part);
      }
    }
    if (sparse.length > 0) writeSparse(sections, sparse);
    return sections;
  }
}

function writeLane({ times, denseNumbers, denseTexts }: Sections, start: number, { type, values, rows }: Part): void {
  if (type === TEXT)
    for (let at = 0; at < values.length; at++) denseTexts[start + (rows ? rows[at]! : at)] = values[at]!;
  else if (rows === null) denseNumbers.set(values, start);
  else {
    denseNumbers.fill(Number.NaN, start, start + times.length);
    for (let at = 0; at < values.length; at++) denseNumbers[start + rows[at]!] = values[at]!;
  }
}

function writeSparse(sections: Sections, parts: (Part & { column: number })[]): void {
  const { sparseStarts, sparseColumns, sparseTypes, sparseValues } = sections;
  for (const { values, rows } of parts)
    for (let at = 0; at < values.length; at++) sparseStarts[(rows ? rows[at]! : at) + 1]!++;
  for (let row = 1; row < sparseStarts.length; row++) sparseStarts[row]! += sparseStarts[row - 1]!;
  const next = sparseStarts.slice();
  for (const { column, type, values, rows } of parts) {
    for (let at = 0; at < values.length; at++) {
      const cell = next[rows ? rows[at]! : at]!++;
      sparseColumns[cell] = column;
      sparseTypes[cell] = type;
      sparseValues[cell] = values[at]!;
    }
  }
}
