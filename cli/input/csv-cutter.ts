import { isDigit, LINE_FEED, QUOTE } from "../../core/formats/ascii.ts";
import { type FieldRoles, UNRANKED } from "../../core/formats/assemble/fields.ts";
import { isData, namesTime, type Table } from "../../core/formats/csv/header.ts";
import { CsvScanner } from "../../core/formats/csv/scanner.ts";
import { type Cutter, nothing, wholeLinesEnd } from "./cutter.ts";

/** Cuts between rows as the decoder sees them, and opens each piece with the header that is in force there. */
export class CsvCutter implements Cutter {
  opening = nothing;
  readonly #delimiter: string;
  readonly #roles: FieldRoles;
  /** With the `columns` setting, no header is needed. */
  readonly #givenNames: readonly string[] | undefined;
  #names: readonly string[] | undefined;
  /** Where the table starts in the uncut bytes. */
  #start: number;
  /** What stands above the first header. It may name the delimiter, so every piece repeats it. */
  readonly #title: Uint8Array;

  constructor(head: Uint8Array, table: Table, roles: FieldRoles, columns: readonly string[] | undefined) {
    this.#delimiter = table.delimiter;
    this.#roles = roles;
    this.#givenNames = columns;
    this.#names = columns;
    this.#start = table.start;
    this.#title = Buffer.from(head.subarray(0, table.start));
  }

  cut(bytes: Uint8Array) {
    const end = wholeLinesEnd(bytes);
    // The added quote closes a cell that is still open. That tells its row, which then runs past the end and must
    // wait, from one with a stray quote, which is broken whatever follows.
    const scanner = new CsvScanner(
      Buffer.concat([bytes.subarray(0, end), Uint8Array.of(QUOTE)]),
      this.#delimiter,
      this.#start,
    );
    let names = this.#names;
    let header: Uint8Array | undefined;
    let at = 0;
    for (scanner.expectedWidth = names?.length ?? 0; scanner.next() && scanner.end < end; ) {
      if (names && !this.#isNewHeader(scanner, names)) at = scanner.nextRowStart;
      else {
        names = scanner.texts();
        header = bytes.subarray(scanner.start, scanner.end);
        scanner.expectedWidth = names.length;
      }
    }
    if (at === 0) return undefined;
    // A header after the last row is both carried and left uncut, and the decoder passes over a repeated one.
    this.#names = names;
    this.opening = header ? Buffer.concat([this.#title, header, Uint8Array.of(LINE_FEED)]) : this.opening;
    this.#start = 0;
    return { at, closing: nothing };
  }

  /** Files that were joined end to end bring their headers along. The test is the decoder's. */
  #isNewHeader(scanner: CsvScanner, names: readonly string[]): boolean {
    if (this.#givenNames || scanner.hasBadQuote) return false;
    const { bytes, cells, filledCount: filled } = scanner;
    for (let at = 0; at < filled; at++) if (isDigit(bytes[cells[at]!.start]!)) return false;
    const texts = scanner.texts();
    if (texts.length < 2 || texts.some(isData)) return false;
    if (namesTime(names, this.#roles)) return namesTime(texts, this.#roles);
    return this.#roles.sourceRank(names[0]!) !== UNRANKED && texts[0]!.toLowerCase() === names[0]!.toLowerCase();
  }
}
