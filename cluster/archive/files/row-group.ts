import type { Batch, FieldType } from "../../../core/batch/batch.ts";
import { Dictionary } from "../../../core/batch/dictionary.ts";
import { NO_LANE, NUMBER, TEXT, textsMax } from "../../../core/batch/layout.ts";
import { Span } from "../../../core/batch/row.ts";
import type { Value } from "../../../core/protocol/data/reading.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { textBounds } from "./format/bounds.ts";
import type { Cells, ColumnKind } from "./format/column.ts";
import { type Chunk, encodeChunk } from "./format/encode-chunk.ts";
import { laneTextsMax } from "./lanes.ts";
import { typeNames } from "./layout.ts";
import { formatOf } from "./time-copy.ts";

/** A row group ends at the first row that takes its values past this, so that it is small in memory. */
export const groupBytesMax = 4 * 1024 * 1024;

/** Gathers one column of a row group. */
export class ColumnBuffer {
  readonly kind: ColumnKind;
  /** The last text that was added, since the next is often the same: where it came from, and its code in the group. */
  lastBatch: Batch | undefined = undefined;
  lastCode = 0;
  lastGroupCode = 0;
  #count = 0;
  #values = new Float64Array(8);
  #rows = new Uint16Array(8);

  constructor(kind: ColumnKind) {
    this.kind = kind;
  }

  add(row: number, value: number): void {
    if (this.#count === this.#rows.length) this.#resize(2 * this.#count);
    this.#rows[this.#count] = row;
    this.#values[this.#count++] = value;
  }

  /** Empties the buffer. The cells are valid until the next `add`. */
  take(rowCount: number): Cells {
    const count = this.#count;
    const cells = {
      values: this.#values.subarray(0, count),
      rows: count === rowCount ? null : this.#rows.subarray(0, count),
    };
    this.#count = 0;
    this.lastBatch = undefined;
    if (this.#rows.length > 4 * count + 8) this.#resize(8);
    return cells;
  }

  #resize(length: number): void {
    const [values, rows] = [new Float64Array(length), new Uint16Array(length)];
    values.set(this.#values.subarray(0, this.#count));
    rows.set(this.#rows.subarray(0, this.#count));
    this.#values = values;
    this.#rows = rows;
  }
}

/** Where the values of one field and type go: to a column, among the row's rare fields, or nowhere. */
export type Target = ColumnBuffer | "rare" | undefined;

/** A batch, and where its cells go. */
export interface Routed {
  batch: Batch;
  /** The dense numbers that go to a column of numbers, which is the common case: where each lane starts. */
  numbers: { start: number; buffer: ColumnBuffer }[];
  /** The batch's other dense columns. */
  otherDense: number[];
  /** By the batch's column, and then by type. */
  targets: Target[][];
}

export function route(batch: Batch, targetOf: (name: string, type: FieldType) => Target): Routed {
  const { columnNames, columnLanes, columnTypes } = batch.sections;
  const routed: Routed = { batch, numbers: [], otherDense: [], targets: [] };
  for (let column = 0; column < columnNames.length; column++) {
    const types = columnTypes[column]!;
    const targets: Target[] = [];
    for (let type = 1; type <= types; type *= 2)
      if (types & type) targets[type] = targetOf(batch.text(columnNames[column]!), typeNames[type]!);
    routed.targets.push(targets);
    if (columnLanes[column] === NO_LANE) continue;
    const buffer = targets[NUMBER];
    if (buffer instanceof ColumnBuffer && buffer.kind === "number")
      routed.numbers.push({ start: columnLanes[column]! * batch.count, buffer });
    else if (targets[types]) routed.otherDense.push(column);
  }
  return routed;
}

/** Gathers the fields of one row group's readings. Its texts and names fit in one batch. */
export class RowGroup {
  rowCount = 0;
  readonly #rare: ColumnBuffer | undefined;
  readonly #rowsMax: number;
  readonly texts: Dictionary;
  readonly #span = new Span();
  #valueBytes = 0;
  /** The current row's rare fields, as members of a JSON object. */
  readonly #members: string[] = [];
  /** The texts that the batch will have and `texts` lacks. */
  readonly #rareTexts = new Set<string>();
  #timeCopies = 0;

  /** With `copies`, it keeps no batch alive. */
  constructor(rare: ColumnBuffer | undefined, rowsMax: number, copies: boolean) {
    this.#rare = rare;
    this.#rowsMax = rowsMax;
    this.texts = new Dictionary(copies);
  }

  get isFull(): boolean {
    // This leaves room for the columns' names, for the lanes' texts, and for one more row's names and texts.
    const reserved = laneTextsMax + 4 * limits.fieldsPerReadingMax;
    const texts = this.texts.size + this.#rareTexts.size + this.#timeCopies + reserved;
    return (
      this.rowCount >= this.#rowsMax || texts > textsMax || this.#valueBytes + this.texts.byteLength > groupBytesMax
    );
  }

  add(routed: Routed, row: number): void {
    const { batch, numbers, otherDense } = routed;
    const { sections } = batch;
    for (let at = 0; at < numbers.length; at++) {
      const { start, buffer } = numbers[at]!;
      const value = sections.denseNumbers[start + row]!;
      if (!Number.isNaN(value)) buffer.add(this.rowCount, value);
    }
    this.#valueBytes += 8 * numbers.length;
    if (otherDense.length > 0 || sections.sparseStarts.length > 0) this.#addOthers(routed, row);
    this.rowCount++;
  }

  /** Encodes a column of this group, and empties its buffer. */
  encode(buffer: ColumnBuffer): Chunk {
    return encodeChunk(buffer.kind, buffer.take(this.rowCount), this.rowCount, this.texts);
  }

  /** Encodes a column of text that has no NULL, with statistics. */
  encodeSources(codes: Float64Array): Chunk {
    const chunk = encodeChunk("text", { values: codes, rows: null }, this.rowCount, this.texts);
    return { ...chunk, bounds: textBounds(codes, this.texts) };
  }

  /** The group's code for a text of a batch. */
  codeOf({ sections: { textBytes, textEnds } }: Batch, code: number): number {
    this.#span.point(textBytes, textEnds[code - 1]!, textEnds[code]!);
    return this.texts.codeOf(this.#span);
  }

  #addOthers(routed: Routed, row: number): void {
    const { count, sections } = routed.batch;
    const { columnLanes, columnTypes, denseNumbers, denseTexts, sparseStarts } = sections;
    for (const column of routed.otherDense) {
      const at = columnLanes[column]! * count + row;
      const stored = columnTypes[column] === NUMBER ? denseNumbers[at]! : denseTexts[at] || Number.NaN;
      if (!Number.isNaN(stored)) this.#addCell(routed, row, column, columnTypes[column]!, stored);
    }
    if (sparseStarts.length > 0) {
      for (let cell = sparseStarts[row]!; cell < sparseStarts[row + 1]!; cell++)
        this.#addCell(
          routed,
          row,
          sections.sparseColumns[cell]!,
          sections.sparseTypes[cell]!,
          sections.sparseValues[cell]!,
        );
    }
    if (this.#members.length === 0) return;
    this.#addString(this.#rare!, `{${this.#members.join(",")}}`);
    this.#members.length = 0;
  }

  #addCell({ batch, targets }: Routed, row: number, column: number, type: number, stored: number): void {
    const target = targets[column]![type];
    if (target === undefined) return;
    this.#valueBytes += 8;
    if (target === "rare") {
      const name = batch.text(batch.sections.columnNames[column]!);
      const value = cellValue(batch, type, stored);
      this.#rareTexts.add(name);
      if (typeof value === "string") this.#rareTexts.add(value);
      this.#members.push(`${JSON.stringify(name)}:${JSON.stringify(value)}`);
    } else if (target.kind === "timeCopy") {
      this.#addString(target, formatOf(cellValue(batch, type, stored), Math.floor(batch.times[row]!)));
      this.#timeCopies++;
    } else if (target.kind === "json") this.#addString(target, JSON.stringify(cellValue(batch, type, stored)));
    else if (type === TEXT) this.#addText(target, batch, stored);
    else target.add(this.rowCount, stored);
  }

  #addText(buffer: ColumnBuffer, batch: Batch, code: number): void {
    if (buffer.lastBatch !== batch || buffer.lastCode !== code) {
      buffer.lastBatch = batch;
      buffer.lastCode = code;
      buffer.lastGroupCode = this.codeOf(batch, code);
    }
    buffer.add(this.rowCount, buffer.lastGroupCode);
  }

  #addString(buffer: ColumnBuffer, text: string): void {
    this.#span.write(text);
    buffer.add(this.rowCount, this.texts.codeOf(this.#span));
  }
}

function cellValue(batch: Batch, type: number, stored: number): Value {
  if (type === NUMBER) return stored;
  return type === TEXT ? batch.text(stored) : stored === 1;
}
