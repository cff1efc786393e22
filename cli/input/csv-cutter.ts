import { LINE_FEED, QUOTE } from "../../core/formats/ascii.ts";
import { Assembler } from "../../core/formats/assemble/assembler.ts";
import { CsvDecoder } from "../../core/formats/csv/decoder.ts";
import type { Table } from "../../core/formats/csv/header.ts";
import { CsvScanner } from "../../core/formats/csv/scanner.ts";
import type { DecodeOptions } from "../../core/formats/types.ts";
import { type Cutter, nothing, wholeLinesEnd } from "./cutter.ts";

/** Cuts CSV between the rows that the decoder finds, and opens each piece with the header that is in force there. */
export class CsvCutter implements Cutter {
  opening = nothing;
  readonly #table: Table;
  readonly #options: DecodeOptions;

  constructor(table: Table, options: DecodeOptions) {
    this.#table = table;
    this.#options = options;
  }

  cut(bytes: Uint8Array) {
    const { delimiter, start } = this.#table;
    // The added quote closes a quoted cell that is still open, so its row runs past the end and waits for more bytes.
    // A row with a stray quote is broken whatever follows, and does not wait.
    const body = Buffer.concat([this.opening, bytes.subarray(0, wholeLinesEnd(bytes)), Uint8Array.of(QUOTE)]);
    const scanner = new CsvScanner(body, delimiter, start);
    const decoder = new CsvDecoder(scanner, this.#options, new Assembler(this.#options));
    decoder.readFirstHeader();
    let at = 0;
    let header: Uint8Array | undefined;
    while (scanner.next() && scanner.end < body.length - 1) {
      if (decoder.takeHeader(false)) continue;
      at = scanner.nextRowStart - this.opening.length;
      header = decoder.headerRow;
    }
    if (at === 0) return undefined;
    // What stands above the table may name the delimiter, so every piece repeats it.
    this.opening = Buffer.concat([body.subarray(0, start), ...(header ? [header, Uint8Array.of(LINE_FEED)] : [])]);
    return { at, closing: nothing };
  }
}
