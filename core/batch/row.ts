import type { Value } from "../protocol/data/reading.ts";
import { BOOLEAN, type CellType, NULL, NUMBER, TEXT } from "./layout.ts";
import { decodeUtf8, encodeUtf8 } from "./utf8.ts";

const noBytes = new Uint8Array(0);

/** A movable window on UTF-8 bytes, so that text can travel from a body to a batch without becoming a string. */
export class Span {
  bytes: Uint8Array = noBytes;
  start = 0;
  end = 0;

  static of(text: string): Span {
    const span = new Span();
    if (text !== "") span.write(text);
    return span;
  }

  get length(): number {
    return this.end - this.start;
  }

  /** The bytes must stay unchanged until the batch that they go into is finished. */
  point(bytes: Uint8Array, start: number, end: number): void {
    // Storing a reference costs more than comparing one.
    if (this.bytes !== bytes) this.bytes = bytes;
    this.start = start;
    this.end = end;
  }

  write(text: string): void {
    const bytes = encodeUtf8(text);
    this.point(bytes, 0, bytes.length);
  }

  toString(): string {
    return decodeUtf8(this.bytes, this.start, this.end);
  }
}

/** A named slot for one value, made once and refilled for each reading. */
export class Cell {
  readonly name: Span;
  type: CellType = NULL;
  /** The value of a NUMBER, always finite; 0 or 1 for a BOOLEAN. */
  number = 0;
  /** The value of a TEXT. */
  readonly text = new Span();
  /** The builder's cache of this cell's column index. The builder checks it before use. */
  columnHint = 0;

  constructor(name: string) {
    this.name = Span.of(name);
  }

  setNumber(value: number): void {
    this.type = Number.isFinite(value) ? NUMBER : NULL;
    // Adding zero turns -0 into 0, so that equal numbers have equal bits.
    this.number = value + 0;
  }

  setBoolean(value: boolean): void {
    this.type = BOOLEAN;
    this.number = value ? 1 : 0;
  }

  set(value: Value): void {
    if (typeof value === "number") this.setNumber(value);
    else if (typeof value === "boolean") this.setBoolean(value);
    else if (value === null) this.type = NULL;
    else {
      this.type = TEXT;
      this.text.write(value);
    }
  }
}

/** One reading on its way into a batch. The builder keeps only its text bytes, so the row can be reused. */
export class Row {
  source = new Span();
  timeMs = 0;
  stamped = false;
  /** None is NULL, and no two have the same name. */
  readonly cells: Cell[] = [];
}
