import { NUMBER, TEXT } from "../../batch/layout.ts";
import type { Cell } from "../../batch/row.ts";
import { BACKSLASH, byteAt, isDigit, isLetter, MINUS, PLUS, POINT, QUOTE, spells, ZERO } from "../ascii.ts";
import { readNumber } from "../literals.ts";
import { endsValue, removeEscapes } from "./tokens.ts";

/** Returned in place of a value's end when the value is not valid. */
export const INVALID = -1;

const SIGNED_SUFFIX = 0x69;
const UNSIGNED_SUFFIX = 0x75;
const signedMax = "9223372036854775807";
const negativeMax = "9223372036854775808";
const unsignedMax = "18446744073709551615";

const booleans = ["true", "false", "t", "f", "T", "F", "True", "False", "TRUE", "FALSE"];

/** Reads a field's number or boolean into the cell, and returns where it ends. */
export function readBareValue(cell: Cell, bytes: Uint8Array, start: number): number {
  const first = byteAt(bytes, start);
  if (isLetter(first)) return readBoolean(cell, bytes, start);
  if (first === PLUS || endsValue(first)) return INVALID;
  const end = readNumber(cell, bytes, start, bytes.length, POINT);
  if (end === start) return INVALID;
  const next = byteAt(bytes, end);
  if (endsValue(next)) {
    // With no suffix it is a float, however many digits it has.
    if (cell.type === TEXT) cell.setNumber(Number(cell.text.toString()));
    return cell.type === NUMBER ? end : INVALID;
  }
  const signed = next === SIGNED_SUFFIX;
  if (!(signed || next === UNSIGNED_SUFFIX) || !endsValue(byteAt(bytes, end + 1))) return INVALID;
  if (integerEnd(bytes, start, signed) !== end) return INVALID;
  if (cell.type === TEXT) cell.text.write(cell.text.toString().replace(/^(-?)0+/, "$1"));
  return end + 1;
}

function readBoolean(cell: Cell, bytes: Uint8Array, start: number): number {
  for (const word of booleans) {
    if (!spells(bytes, start, word) || !endsValue(byteAt(bytes, start + word.length))) continue;
    cell.setBoolean(word[0] === "t" || word[0] === "T");
    cell.text.point(bytes, start, start + word.length);
    return start + word.length;
  }
  return INVALID;
}

/** The end of the integer at `start`, if there is one and it fits 64 bits. */
export function integerEnd(bytes: Uint8Array, start: number, signed: boolean): number {
  const negative = signed && byteAt(bytes, start) === MINUS;
  let first = negative ? start + 1 : start;
  let end = first;
  while (end < bytes.length && isDigit(bytes[end]!)) end++;
  if (end === first) return INVALID;
  const greatest = negative ? negativeMax : signed ? signedMax : unsignedMax;
  while (end - first > greatest.length && bytes[first] === ZERO) first++;
  if (end - first !== greatest.length) return end - first < greatest.length ? end : INVALID;
  for (let place = 0; place < greatest.length; place++) {
    const excess = bytes[first + place]! - greatest.charCodeAt(place);
    if (excess !== 0) return excess < 0 ? end : INVALID;
  }
  return end;
}

const isEscapable = (byte: number) => byte === QUOTE || byte === BACKSLASH;

/** Reads the text whose opening quote is at `open`, and returns the place after its closing one, if before `endMax`. */
export function readQuoted(cell: Cell, bytes: Uint8Array, open: number, endMax: number): number {
  const end = Math.min(bytes.length, endMax);
  let escaped = false;
  let close = open + 1;
  for (; close < end && bytes[close] !== QUOTE; close++) {
    if (bytes[close] !== BACKSLASH) continue;
    escaped = true;
    close++;
  }
  if (close >= end) return INVALID;
  cell.type = TEXT;
  cell.text.point(bytes, open + 1, close);
  if (escaped) removeEscapes(cell.text, isEscapable);
  return close + 1;
}
