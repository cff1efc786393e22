import { TEXT } from "../../batch/layout.ts";
import { COLON, isDigit, isLetter, isLineBreak, MINUS, QUOTE, SPACE, ZERO } from "../ascii.ts";
import type { Field } from "../assemble/fields.ts";
import { readNumber, readWord } from "../literals.ts";

/**
 * The short way through a row that holds only what machines mostly write: a cell for each column, and in each
 * nothing, a plain number, a date, or a word or phrase of ASCII. It splits and reads in one pass.
 */
export class FastRowReader {
  readonly #bytes: Uint8Array;
  readonly #delimiter: number;
  readonly #decimalMark: number;

  constructor(bytes: Uint8Array, delimiter: number, decimalMark: number) {
    this.#bytes = bytes;
    this.#delimiter = delimiter;
    this.#decimalMark = decimalMark;
  }

  /**
   * Fills every field and returns where the row ends, or -1 if the row needs the general way. So does one in which
   * no cell starts with a digit: it may be blank, or a header.
   */
  read(rowStart: number, fields: readonly Field[], sourceField: Field | undefined): number {
    const bytes = this.#bytes;
    const { length } = bytes;
    const delimiter = this.#delimiter;
    let anyDigit = false;
    for (let column = 0, start = rowStart; start < length; column++) {
      const field = fields[column]!;
      const first = bytes[start]!;
      anyDigit ||= isDigit(first);
      let end = isLetter(first) ? start : readNumber(field, bytes, start, length, this.#decimalMark);
      if (end < length && bytes[end] !== delimiter && !isLineBreak(bytes[end]!)) {
        end = this.#readText(field, start, end, field === sourceField);
        if (end < 0) return -1;
      } else if (end === start) field.set(null);
      else if (field === sourceField) keepIdExact(field);

      const rowEnds = end === length || bytes[end] !== delimiter;
      if (rowEnds || column === fields.length - 1)
        return rowEnds && column === fields.length - 1 && anyDigit ? end : -1;
      start = end + 1;
    }
    return -1;
  }

  /** `numberEnd` is how far the cell looked like a number. */
  #readText(field: Field, start: number, numberEnd: number, isSource: boolean): number {
    const bytes = this.#bytes;
    const delimiter = this.#delimiter;
    const next = bytes[numberEnd]!;
    if (!isLetter(next) && (numberEnd === start || (next !== MINUS && next !== COLON))) return -1;
    let end = numberEnd;
    for (; end < bytes.length && bytes[end] !== delimiter; end++) {
      const byte = bytes[end]!;
      if (byte > QUOTE && byte < 0x80) continue;
      if (isLineBreak(byte)) break;
      if (byte !== SPACE) return -1;
    }
    if (bytes[end - 1] === SPACE) return -1;
    if (isSource || readWord(field, bytes, start, end) < end) {
      field.type = TEXT;
      field.text.point(bytes, start, end);
    }
    return end;
  }
}

/** Ids such as 007 and 1e5 are not the numbers that they look like: only a plain integer stays one. */
export function keepIdExact(field: Field): void {
  const { bytes, start, end } = field.text;
  let at = start;
  while (at < end && isDigit(bytes[at]!)) at++;
  if (at < end || (bytes[start] === ZERO && end - start > 1)) field.type = TEXT;
}
