import {
  byteAt,
  CLOSE_BRACE,
  COMMA,
  isLineBreak,
  isLineEnd,
  lineEnd,
  nextText,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
  SPACE,
} from "../ascii.ts";
import { containerEnd } from "./brackets.ts";

/**
 * Where to resume after the broken record at `start`. That is the end of its line, unless another object follows on the
 * line or the record spans many lines. Its inner lines are then skipped, so that they do not pass for readings.
 */
export function brokenRecordEnd(bytes: Uint8Array, start: number): number {
  if (bytes[start] !== OPEN_BRACE) return lineEnd(bytes, start);
  const closed = containerEnd(bytes, start, "line");
  if (closed !== undefined)
    return byteAt(bytes, skipBlanks(bytes, closed)) === OPEN_BRACE ? closed : lineEnd(bytes, closed);

  const firstLineEnd = lineEnd(bytes, start);
  const indent = indentAt(bytes, start);
  if (!continuesBelow(bytes, start, firstLineEnd, indent)) return firstLineEnd;
  for (let at = nextText(bytes, firstLineEnd); at < bytes.length; at = nextText(bytes, lineEnd(bytes, at))) {
    if (bytes[at] === OPEN_BRACE && indentAt(bytes, at) <= indent) return at;
    if (bytes[at] === CLOSE_BRACE && indentAt(bytes, at) <= indent) return at + 1;
  }
  return bytes.length;
}

/** Whether the object that ends at `at` is followed only by a comma, another object or the end of the line. */
export function endsCleanly(bytes: Uint8Array, at: number): boolean {
  let next = skipBlanks(bytes, at);
  if (byteAt(bytes, next) === COMMA) next = skipBlanks(bytes, next + 1);
  const byte = byteAt(bytes, next);
  return byte === OPEN_BRACE || isLineEnd(byte);
}

function continuesBelow(bytes: Uint8Array, start: number, firstLineEnd: number, indent: number): boolean {
  let last = firstLineEnd - 1;
  while (bytes[last]! <= SPACE) last--;
  const next = nextText(bytes, firstLineEnd);
  const opens = bytes[last] === OPEN_BRACE || bytes[last] === OPEN_BRACKET;
  if (last === start || (opens && indentAt(bytes, next) > indent)) return true;
  return (opens || bytes[last] === COMMA) && byteAt(bytes, next) === QUOTE;
}

function skipBlanks(bytes: Uint8Array, start: number): number {
  let at = start;
  while (at < bytes.length && bytes[at]! <= SPACE && !isLineBreak(bytes[at]!)) at++;
  return at;
}

/** The indentation of the line that `at` is on. */
function indentAt(bytes: Uint8Array, at: number): number {
  let lineStart = at;
  while (lineStart > 0 && !isLineBreak(bytes[lineStart - 1]!)) lineStart--;
  return skipBlanks(bytes, lineStart) - lineStart;
}
