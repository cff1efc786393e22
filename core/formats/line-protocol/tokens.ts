import type { Span } from "../../batch/row.ts";
import { BACKSLASH, byteAt, COMMA, END, isLineBreak, isLineEnd, SPACE } from "../ascii.ts";
import { isTooLongToKeep } from "../faults.ts";

export const EQUALS = 0x3d;

/** What a byte does in one kind of token. Zero is ordinary ASCII. */
const ENDS = 1;
const ENDS_UNLESS_ESCAPED = 2;
const NEEDS_SLOW_PATH = 3;

function kindsOf(escapable: string, controls: "end" | "stay"): Uint8Array {
  return Uint8Array.from({ length: 256 }, (_, byte) => {
    if (escapable.includes(String.fromCharCode(byte))) return ENDS_UNLESS_ESCAPED;
    if (isLineBreak(byte) || (controls === "end" && (byte < SPACE || byte === 0x7f))) return ENDS;
    return byte === BACKSLASH || byte >= 0x80 ? NEEDS_SLOW_PATH : 0;
  });
}

export const measurementKinds = kindsOf(", ", "end");
export const nameKinds = kindsOf(", =", "end");
export const tagValueKinds = kindsOf(", =", "stay");

/** Reads the unquoted parts of a line. A backslash escapes only what would end the token, and never itself. */
export class TokenReader {
  /** Whether any token so far has had a byte outside ASCII. */
  sawNonAscii = false;
  readonly #bytes: Uint8Array;

  constructor(bytes: Uint8Array) {
    this.#bytes = bytes;
  }

  /** Points `text` at the token that starts at `start`, which may be empty, and returns where it ends. */
  read(text: Span, start: number, kinds: Uint8Array): number {
    const bytes = this.#bytes;
    const { length } = bytes;
    let at = start;
    while (at < length && kinds[bytes[at]!] === 0) at++;
    if (at < length && kinds[bytes[at]!] === NEEDS_SLOW_PATH) return this.#readSlowly(text, start, kinds);
    text.point(bytes, start, at);
    return at;
  }

  #readSlowly(text: Span, start: number, kinds: Uint8Array): number {
    const bytes = this.#bytes;
    const isEscapable = (byte: number) => byte !== END && kinds[byte] === ENDS_UNLESS_ESCAPED;
    let escaped = false;
    let at = start;
    for (; at < bytes.length; at++) {
      const byte = bytes[at]!;
      if (byte >= 0x80) this.sawNonAscii = true;
      else if (byte === BACKSLASH && isEscapable(byteAt(bytes, at + 1))) {
        escaped = true;
        at++;
      } else if (kinds[byte] === ENDS || kinds[byte] === ENDS_UNLESS_ESCAPED) break;
    }
    text.point(bytes, start, at);
    if (escaped && !isTooLongToKeep(at - start)) removeEscapes(text, isEscapable);
    return at;
  }
}

/** Points `text` at a copy of itself without the backslashes that escape something. */
export function removeEscapes(text: Span, isEscapable: (byte: number) => boolean): void {
  const { bytes, start, end } = text;
  const plain = new Uint8Array(end - start);
  let length = 0;
  for (let at = start; at < end; at++) {
    if (bytes[at] === BACKSLASH && at + 1 < end && isEscapable(bytes[at + 1]!)) at++;
    plain[length++] = bytes[at]!;
  }
  text.point(plain, 0, length);
}

export function skipSpaces(bytes: Uint8Array, start: number): number {
  let at = start;
  while (at < bytes.length && bytes[at] === SPACE) at++;
  return at;
}

export function endsValue(byte: number): boolean {
  return byte === COMMA || byte === SPACE || isLineEnd(byte);
}
