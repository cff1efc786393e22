import type { Span } from "../../batch/row.ts";
import { decodeUtf8 } from "../../batch/utf8.ts";
import { BACKSLASH, byteAt, countLines, END, endsLine, hasByteOrderMark, lineEnd, QUOTE, SPACE } from "../ascii.ts";
import { isTooLongToKeep, quote } from "../faults.ts";
import type { Fault } from "../types.ts";
import { containerEnd, stringEnd } from "./brackets.ts";

export const BAD_JSON = "bad_json";

/** A cursor over JSON text that tracks its line number. */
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
      // Concatenated files may each start with a byte order mark.
      if (hasByteOrderMark(bytes, this.at)) this.at += 2;
      else if (bytes[this.at]! > SPACE) return bytes[this.at]!;
      else if (endsLine(bytes, this.at)) this.line++;
    }
    return END;
  }

  /** Takes the next byte if it is this one. */
  take(byte: number): boolean {
    if (this.peek() !== byte) return false;
    this.at++;
    return true;
  }

  returnTo(at: number, line: number): void {
    this.at = at;
    this.line = line;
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
    const close = stringEnd(bytes, start);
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

  /** Skips the object or array that opens next. False, without moving, if its brackets never balance. */
  skipContainer(): boolean {
    const end = containerEnd(this.bytes, this.at, "body");
    if (end !== undefined) this.advanceTo(end);
    return end !== undefined;
  }

  /** The fault of finding something else here than what was expected. */
  syntaxFault(expected: string): Fault {
    const nearby = this.bytes.subarray(this.at, this.at + 24);
    const found = quote(decodeUtf8(nearby, 0, lineEnd(nearby, 0)));
    const outcome = nearby.length === 0 ? ", but the body ends" : ` on line ${this.line}, but found ${found}`;
    return { code: BAD_JSON, message: `This is not valid JSON: expected ${expected}${outcome}.` };
  }
}
