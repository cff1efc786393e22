import { Span } from "../../batch/row.ts";
import {
  BACKSLASH,
  byteAt,
  CLOSE_BRACE,
  CLOSE_BRACKET,
  countLines,
  END,
  endsLine,
  hasByteOrderMark,
  isLineBreak,
  lineEnd,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
  SPACE,
} from "../ascii.ts";
import { isTooLongToKeep, quote } from "../faults.ts";

/** A place in JSON text, which knows its line. */
export class JsonScanner {
  readonly bytes: Uint8Array;
  at = 0;
  line = 1;
  /** Whether any string so far has had a byte outside ASCII. */
  sawNonAscii = false;

  constructor(bytes: Uint8Array) {
    this.bytes = bytes;
  }

  /** Moves past white space, and gives the byte there without taking it. Control characters count as space. */
  peek(): number {
    const { bytes, at } = this;
    const byte = at < bytes.length ? bytes[at]! : 0;
    return byte > 0x20 && byte < 0x80 ? byte : this.#skipSpace();
  }

  #skipSpace(): number {
    const { bytes } = this;
    for (; this.at < bytes.length; this.at++) {
      // Files that were joined end to end bring their byte order marks along.
      if (hasByteOrderMark(bytes, this.at)) this.at += 2;
      else if (bytes[this.at]! > SPACE) return bytes[this.at]!;
      else if (endsLine(bytes, this.at)) this.line++;
    }
    return END;
  }

  /** Moves on to `at`, counting the lines on the way. */
  advanceTo(at: number): void {
    this.line += countLines(this.bytes, this.at, at);
    this.at = at;
  }

  /** Takes the string whose opening quote is next. False, without moving, if it is not a valid one. */
  readString(text: Span): boolean {
    const { bytes } = this;
    const start = this.at + 1;
    for (let at = start; at < bytes.length; at++) {
      const byte = bytes[at]!;
      if (byte === QUOTE) {
        text.point(bytes, start, at);
        this.at = at + 1;
        return true;
      }
      if (byte === BACKSLASH || byte < SPACE || byte >= 0x80) break;
    }
    return this.#readUnusualString(text);
  }

  #readUnusualString(text: Span): boolean {
    const { bytes, at: start } = this;
    const close = this.#stringEnd(start);
    if (byteAt(bytes, close) !== QUOTE) return false;
    text.point(bytes, start + 1, close);
    let literal = true;
    for (let at = start + 1; at < close; at++) {
      const byte = bytes[at]!;
      if (byte >= 0x80) this.sawNonAscii = true;
      else if (byte === BACKSLASH || byte < SPACE) literal = false;
    }
    if (!literal && !isTooLongToKeep(close - start - 1)) {
      try {
        text.write(JSON.parse(`"${text}"`));
      } catch {
        return false;
      }
    }
    this.at = close + 1;
    return true;
  }

  /** The closing quote of the string that opens at `start`, or else the end of its line. */
  #stringEnd(start: number): number {
    const { bytes } = this;
    let at = start + 1;
    for (; at < bytes.length && bytes[at] !== QUOTE && !isLineBreak(bytes[at]!); at++) {
      if (bytes[at] === BACKSLASH && !isLineBreak(byteAt(bytes, at + 1))) at++;
    }
    return at;
  }

  /** Where the object or array that opens next would end, judging by brackets alone. Undefined if it never does. */
  containerEnd(within: "line" | "body"): number | undefined {
    const { bytes } = this;
    let depth = 0;
    for (let at = this.at; at < bytes.length; at++) {
      if (bytes[at] === QUOTE) at = this.#stringEnd(at);
      const byte = byteAt(bytes, at);
      if (byte === OPEN_BRACE || byte === OPEN_BRACKET) depth++;
      else if ((byte === CLOSE_BRACE || byte === CLOSE_BRACKET) && --depth === 0) return at + 1;
      else if (within === "line" && isLineBreak(byte)) break;
    }
    return undefined;
  }

  /** Says what stands here in place of what was expected. */
  describe(expected: string): string {
    if (this.at >= this.bytes.length) return `expected ${expected}, but the body ends`;
    const nearby = this.bytes.subarray(this.at, this.at + 24);
    const found = new Span();
    found.point(nearby, 0, lineEnd(nearby, 0));
    return `expected ${expected} on line ${this.line}, but found ${quote(found)}`;
  }
}
