import { NULL, TEXT } from "../../batch/layout.ts";
import { limits } from "../../protocol/limits.ts";
import { byteAt, HASH, isDigit, SPACE } from "../ascii.ts";
import type { Assembler } from "../assemble/assembler.ts";
import { type Field, UNRANKED } from "../assemble/fields.ts";
import { EncodingCheck, REPLACEMENT } from "../encoding.ts";
import { quote, readingTooLarge } from "../faults.ts";
import { readWord } from "../literals.ts";
import type { Decoded, DecodeOptions, Fault } from "../types.ts";
import { keepIdExact, readPlainRow } from "./fast-path.ts";
import { columnNames, findTable, isData, namesTime } from "./header.ts";
import { NumberReader } from "./numbers.ts";
import { CsvScanner, type RawCell } from "./scanner.ts";

const badQuote: Fault = {
  code: "bad_quote",
  message: 'A quoted cell does not close where it should. Close it, and write a quote inside it twice: "5"" pipe".',
};

const unitsOrTotalsRow: Fault = {
  code: "not_a_reading",
  message: "The row has no time, and looks like a row of units or totals. If it is a reading, give it a time.",
};

export function decodeCsv(bytes: Uint8Array, options: DecodeOptions, assembler: Assembler): Decoded {
  const table = findTable(bytes, options, assembler.roles);
  if ("ok" in table) return table;
  new CsvDecoder(new CsvScanner(bytes, table.delimiter, table.start), options, assembler).readRows();
  return assembler.finish();
}

/** Turns the rows of CSV into readings, under whichever header is in force. */
export class CsvDecoder {
  /** The bytes of the header row in force. Undefined with the `columns` setting. */
  headerRow: Uint8Array | undefined;
  readonly #scanner: CsvScanner;
  readonly #assembler: Assembler;
  readonly #numbers: NumberReader;
  readonly #hasFastPath: boolean;
  readonly #encoding: EncodingCheck;
  readonly #givenNames: readonly string[] | undefined;
  /** The header as it was written, in lower case. */
  #header: string[] = [];
  /** Set if the header's bytes do not fit the encoding. The names are then unknown, so every row under it is rejected. */
  #headerFault: Fault | undefined;
  #fields: Field[] = [];
  #sourceField: Field | undefined;
  /** The column that gives the time, or the last of those that do; -1 if none does. */
  #timeColumn = -1;
  /** A row of fewer cells is a note or was cut off: it lacks the source or the time, or has no delimiter at all. */
  #widthMin = 0;

  constructor(scanner: CsvScanner, options: DecodeOptions, assembler: Assembler) {
    this.#scanner = scanner;
    this.#assembler = assembler;
    this.#encoding = new EncodingCheck(scanner.bytes);
    this.#numbers = new NumberReader(scanner.bytes, scanner.delimiter, options);
    const delimiter = scanner.delimiter.charCodeAt(0);
    const { usualMark, pointsAreAmbiguous } = this.#numbers;
    this.#hasFastPath = ",;|\t".includes(scanner.delimiter) && delimiter !== usualMark && !pointsAreAmbiguous;
    this.#givenNames = options.columns?.length ? options.columns : undefined;
  }

  readFirstHeader(): void {
    if (this.#givenNames) this.#useHeader(this.#givenNames);
    else if (this.#scanner.next()) this.#useHeaderRow(this.#scanner.texts());
  }

  readRows(): void {
    const scanner = this.#scanner;
    const assembler = this.#assembler;
    this.readFirstHeader();
    for (let first = true; !assembler.refusal; first = false) {
      if (this.#hasFastPath && !(first && this.#givenNames) && !this.#headerFault && this.#takePlainRow()) continue;
      if (!scanner.next()) break;
      if (this.takeHeader(first) || this.#isComment()) continue;
      assembler.begin(scanner.line);
      const cellFault = this.#readCells();
      const fault =
        this.#headerFault ?? this.#encoding.faultIn(scanner.start, scanner.end) ?? this.#shapeFault() ?? cellFault;
      if (fault) assembler.reject(fault);
      else assembler.accept();
    }
  }

  #takePlainRow(): boolean {
    const fields = this.#fields;
    const start = this.#scanner.nextRowStart;
    const end = readPlainRow(this.#scanner, this.#numbers.usualMark, fields, this.#sourceField);
    if (end < 0 || end - start > limits.readingBytesMax || fields.length > limits.fieldsPerReadingMax) return false;
    if (this.#timeColumn >= 0 && fields[this.#timeColumn]!.type === NULL) return false;
    const assembler = this.#assembler;
    assembler.begin(this.#scanner.skipRow(end));
    assembler.putAll(fields);
    assembler.accept();
    return true;
  }

  #useHeaderRow(texts: readonly string[]): void {
    const { bytes, start, end } = this.#scanner;
    this.headerRow = bytes.subarray(start, end);
    const isSuspect = texts.some((text) => text.includes(REPLACEMENT));
    this.#headerFault = isSuspect ? this.#encoding.faultIn(start, end, "header") : undefined;
    this.#useHeader(texts);
  }

  #useHeader(texts: readonly string[]): void {
    const assembler = this.#assembler;
    if (assembler.holdsManyFields) assembler.forgetFields();
    const fields = columnNames(texts, assembler.roles).map((name) => assembler.field(name));
    const source = fields.reduce((best, field) => (field.sourceRank < best.sourceRank ? field : best));
    const time = fields.reduce((best, field) => (field.timeRank < best.timeRank ? field : best));
    const timeColumn = fields.findLastIndex(
      (field) => field.timePart >= 0 || (field === time && time.timeRank !== UNRANKED),
    );

    this.#header = texts.map((text) => text.trim().toLowerCase());
    this.#fields = fields;
    assembler.table?.header(fields);
    this.#sourceField = source.sourceRank === UNRANKED ? undefined : source;
    this.#timeColumn = timeColumn;
    const sourceColumn = this.#sourceField ? fields.indexOf(source) : -1;
    this.#widthMin = Math.max(timeColumn + 1, sourceColumn + 1, Math.min(fields.length, 2));
    this.#scanner.expectedWidth = fields.length;
  }

  /** Whether the scanner's row is a header, as in concatenated files. A new header replaces the one in force. */
  takeHeader(isFirstRow: boolean): boolean {
    const scanner = this.#scanner;
    // Names may be numbers only in a header that repeats the `columns` setting.
    if (scanner.hasBadQuote || (!(isFirstRow && this.#givenNames) && this.#hasDigitCell())) return false;
    const texts = scanner.texts();
    const header = this.#header;
    if (texts.length === header.length && texts.every((text, at) => text.toLowerCase() === header[at])) return true;
    if (texts.length < 2 || texts.length > limits.csvColumnsMax || texts.some(isData)) return false;
    const startsAlike = this.#fields[0] === this.#sourceField && texts[0]!.toLowerCase() === header[0];
    if (this.#timeColumn >= 0 ? !namesTime(texts, this.#assembler.roles) : !startsAlike) return false;
    if (!this.#givenNames) this.#useHeaderRow(texts);
    return true;
  }

  #hasDigitCell(): boolean {
    const { bytes, cells, filledCount } = this.#scanner;
    for (let at = 0; at < filledCount; at++) if (isDigit(bytes[cells[at]!.start]!)) return true;
    return false;
  }

  #isComment(): boolean {
    const { bytes, start, width } = this.#scanner;
    return (
      bytes[start] === HASH && (width === 1 || byteAt(bytes, start + 1) === SPACE) && width !== this.#fields.length
    );
  }

  /** Continues past a fault, so that the rejection can name the source. */
  #readCells(): Fault | undefined {
    const { cells, filledCount } = this.#scanner;
    let fault: Fault | undefined;
    for (let at = 0; at < filledCount && cells[at]!.column < this.#fields.length; at++) {
      const cell = cells[at]!;
      const field = this.#fields[cell.column]!;
      if (!this.#readCell(cell, field)) fault ??= ambiguousNumber(field);
      this.#assembler.put(field);
    }
    return fault;
  }

  /** False if the cell is a number that could mean two things. */
  #readCell(cell: RawCell, field: Field): boolean {
    const { bytes } = this.#scanner;
    const { start, end } = cell;
    const kind = this.#numbers.read(field, start, end);
    const isSource = field === this.#sourceField;
    if (kind === "number") {
      if (isSource) keepIdExact(field);
      return true;
    }
    if (kind === "other" && !isSource && readWord(field, bytes, start, end) === end) return true;
    field.type = TEXT;
    this.#scanner.pointAt(field.text, cell);
    return kind !== "ambiguous" || isSource;
  }

  #shapeFault(): Fault | undefined {
    const { hasBadQuote, start, end, width, cells, filledCount } = this.#scanner;
    if (hasBadQuote) return badQuote;
    if (end - start > limits.readingBytesMax) return readingTooLarge;
    const expected = this.#fields.length;
    if (cells[filledCount - 1]!.column >= expected) {
      return {
        code: "too_many_cells",
        message: `The row has ${width} cells for ${expected} columns. Put quotes around cells that hold the delimiter, or name every column.`,
      };
    }
    if (width >= this.#widthMin) return this.#isUnitsOrTotalsRow() ? unitsOrTotalsRow : undefined;
    return {
      code: "too_few_cells",
      message: `The row ends before the column ${quote(this.#fields[this.#widthMin - 1]!.key)}. Check its delimiter; an empty cell needs one too.`,
    };
  }

  /** A row of units or totals has no time, and would otherwise be stamped and counted as a reading. */
  #isUnitsOrTotalsRow(): boolean {
    const { cells, filledCount } = this.#scanner;
    if (this.#timeColumn < 0) return false;
    for (let at = 0; at < filledCount; at++) if (cells[at]!.column === this.#timeColumn) return false;
    const fields = cells.slice(0, filledCount).map(({ column }) => this.#fields[column]!);
    const isId = (field: Field) => field === this.#sourceField && !/^(?:-+|\[.*\]|\(.*\))$/.test(`${field.text}`);
    const isUnits = fields.every((field) => field.type === TEXT && !isId(field));
    return isUnits || /^(?:(?:grand |sub)?totals?|sum|average|mean):?$/i.test(`${fields[0]!.text}`);
  }
}

function ambiguousNumber({ name, text }: Field): Fault {
  return {
    code: "ambiguous_number",
    message: `${quote(text)} in ${quote(name)} could have a decimal mark or a separator between thousands. Set decimal to "." or ",".`,
  };
}
