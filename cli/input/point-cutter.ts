import { QUOTE } from "../../core/formats/ascii.ts";
import { Assembler } from "../../core/formats/assemble/assembler.ts";
import { declaration } from "../../core/formats/line-protocol/detect.ts";
import { PointReader } from "../../core/formats/line-protocol/reader.ts";
import type { DecodeOptions } from "../../core/formats/types.ts";
import { type Cutter, nothing, wholeLinesEnd } from "./cutter.ts";

const declarationLine = Buffer.from(`${declaration}\n`);

/** Cuts line protocol between points as the decoder sees them: a quoted text may hold line breaks. */
export class PointCutter implements Cutter {
  opening = nothing;
  readonly #options: DecodeOptions;

  constructor(options: DecodeOptions) {
    this.#options = options;
  }

  cut(bytes: Uint8Array, eager: boolean) {
    const lines = bytes.subarray(0, wholeLinesEnd(bytes));
    const at = lines.includes(QUOTE) ? this.#wholePointsEnd(lines, eager) : lines.length;
    if (at === 0) return undefined;
    // A later piece may start with broken lines, which would not show its format.
    this.opening = declarationLine;
    return { at, closing: nothing };
  }

  #wholePointsEnd(lines: Uint8Array, eager: boolean): number {
    const assembler = new Assembler(this.#options);
    const reader = new PointReader(lines, assembler);
    let end = lines.length;
    while (reader.next()) {
      assembler.begin(reader.line);
      reader.read();
      if (reader.endedInQuote) end = Math.min(end, reader.start);
      // A valid point after an open quote shows that the quote is a stray, which must not hold up a pipe.
      else if (eager && reader.error === undefined) end = lines.length;
    }
    return end;
  }
}
