import { type Cell, Span } from "../../batch/row.ts";
import { decodeUtf8 } from "../../batch/utf8.ts";
import { COMMA, isDigit, MINUS, POINT, ZERO } from "../ascii.ts";
import { readNumber } from "../literals.ts";
import type { DecodeOptions } from "../types.ts";

type Mark = "." | ",";

const spellingBytesMax = 48;
/** How much of a body is searched for numbers that show its decimal mark. */
const evidenceBytesMax = 256 * 1024;

/** Digits in groups of three and perhaps a fraction, like 1,234.5 or 1 234,5. */
const groupedPattern = /^([-+]?[1-9]\d{0,2}([., '’\u00a0\u202f])\d{3}(?:\2\d{3})*)(?:(?!\2)([.,])(\d+))?$/;
/** Each matches a whole cell whose mark must be a decimal mark, and not a thousands separator. */
const evidencePatterns = {
  ".": /(?:^|[;,|"\t])-?(?:\d+\.(?:\d\d?|\d{4,})|(?:0|\d{4,})\.\d{3})(?=[;,|"\t]|$)/m,
  ",": /(?:^|[;|"\t])-?(?:\d+,(?:\d\d?|\d{4,})|(?:0|\d{4,}),\d{3})(?=[;|"\t]|$)/m,
  quotedComma: /"-?\d+,(?:\d\d?|\d{4,})"/,
};

/**
 * Reads cells as numbers, with either decimal mark and with thousands separators. Only forms like 1,234 and 1.234 are
 * ambiguous. Unless `decimal` is set, the body's other numbers decide them.
 */
export class NumberReader {
  readonly #bytes: Uint8Array;
  readonly #delimiter: string;
  readonly #decimal: Mark | undefined;
  readonly usualMark: number;
  /** Whether 1.234 could mean 1234, because the body's other numbers have decimal commas. */
  readonly pointsAreAmbiguous: boolean;
  #marksSeen: Record<Mark, boolean> | undefined;

  constructor(bytes: Uint8Array, delimiter: string, { decimal }: DecodeOptions) {
    this.#bytes = bytes;
    this.#delimiter = delimiter;
    this.#decimal = decimal;
    this.usualMark = decimal === "," ? COMMA : POINT;
    this.pointsAreAmbiguous = !decimal && delimiter !== "," && bytes.includes(COMMA) && this.#onlySeen(",");
  }

  /** Fills the cell only if the answer is "number". */
  read(cell: Cell, start: number, end: number): "number" | "other" | "ambiguous" {
    const bytes = this.#bytes;
    const stop = readNumber(cell, bytes, start, end, this.usualMark);
    if (stop === end)
      return this.pointsAreAmbiguous && couldBeThousands(bytes, start, end, POINT) ? "ambiguous" : "number";
    if (!this.#decimal && bytes[stop] === COMMA && !couldBeThousands(bytes, start, end, COMMA)) {
      if (readNumber(cell, bytes, start, end, COMMA) === end) return "number";
    }
    // The Unicode minus sign, U+2212, starts with the byte 0xe2.
    const numeric = stop > start ? bytes[stop] !== MINUS : bytes[start] === 0xe2;
    return numeric && end - start <= spellingBytesMax && isDigit(bytes[end - 1]!)
      ? this.#readUnusual(cell, start, end)
      : "other";
  }

  #readUnusual(cell: Cell, start: number, end: number): "number" | "other" | "ambiguous" {
    const plain = this.#respell(decodeUtf8(this.#bytes, start, end).replace(/^−/, "-"));
    if (plain === "other" || plain === "ambiguous") return plain;
    const { bytes } = Span.of(plain);
    if (readNumber(cell, bytes, 0, bytes.length, POINT) < bytes.length) return "other";
    cell.text.point(this.#bytes, start, end);
    return "number";
  }

  /** Rewrites the number with a decimal point and no thousands separators. Else returns "other" or "ambiguous". */
  #respell(text: string): string {
    const grouped = groupedPattern.exec(text);
    if (!grouped) {
      const foreignMark = this.#decimal && text.includes(this.#decimal === "," ? "." : ",");
      return foreignMark ? "other" : text.replace(",", ".");
    }
    const [, whole, separator, mark, fraction = ""] = grouped;
    const digits = whole!.replaceAll(separator!, "");
    if (mark) return this.#decimal && this.#decimal !== mark ? "other" : `${digits}.${fraction}`;
    if (separator === this.#decimal) return whole!.length - digits.length > 1 ? "other" : text.replace(",", ".");
    // Without a fraction, these are more often a phone number, a version or an address.
    if (separator === " " && !this.#decimal) return "other";
    if (separator === "." && !this.#decimal) return text;
    if (separator !== "," || this.#decimal || whole!.length - digits.length > 1) return digits;

    if (this.#onlySeen(",") || (this.#delimiter === ";" && !this.#onlySeen("."))) return text.replace(",", ".");
    return this.#onlySeen(".") && this.#delimiter !== ";" ? digits : "ambiguous";
  }

  #onlySeen(mark: Mark): boolean {
    if (this.#marksSeen === undefined) {
      const text = decodeUtf8(this.#bytes, 0, Math.min(this.#bytes.length, evidenceBytesMax));
      const commaPattern = this.#delimiter === "," ? evidencePatterns.quotedComma : evidencePatterns[","];
      this.#marksSeen = { ".": evidencePatterns["."].test(text), ",": commaPattern.test(text) };
    }
    return this.#marksSeen[mark] && !this.#marksSeen[mark === "." ? "," : "."];
  }
}

/** Whether a number is one to three digits, the mark, and three more. */
function couldBeThousands(bytes: Uint8Array, start: number, end: number, mark: number): boolean {
  const first = isDigit(bytes[start]!) ? start : start + 1;
  return end - first >= 5 && end - first <= 7 && bytes[end - 4] === mark && bytes[first] !== ZERO;
}
