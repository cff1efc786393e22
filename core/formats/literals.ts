import { TEXT } from "../batch/layout.ts";
import type { Cell } from "../batch/row.ts";
import { decodeUtf8 } from "../batch/utf8.ts";
import { isDigit, isLetter, LOWER_CASE, LOWER_E, MINUS, PLUS, ZERO } from "./ascii.ts";

/** The powers of ten that a double holds exactly. */
const powersOfTen = Float64Array.from({ length: 23 }, (_, exponent) => Number(`1e${exponent}`));

/**
 * Reads the number that starts at `start` into the cell, and returns where it ends: `start` if there is none.
 * The value is what `Number` would give, but an integer past 2^53 stays exact as text. `cell.text` is its spelling.
 */
export function readNumber(cell: Cell, bytes: Uint8Array, start: number, end: number, decimalMark: number): number {
  const negative = bytes[start] === MINUS;
  const digitsStart = negative || bytes[start] === PLUS ? start + 1 : start;
  let at = digitsStart;
  let mantissa = 0;
  for (; at < end && isDigit(bytes[at]!); at++) mantissa = mantissa * 10 + (bytes[at]! - ZERO);
  const integerEnd = at;
  let decimals = 0;
  if (at < end && bytes[at] === decimalMark) {
    for (at++; at < end && isDigit(bytes[at]!); at++) mantissa = mantissa * 10 + (bytes[at]! - ZERO);
    decimals = at - integerEnd - 1;
  }
  if (integerEnd === digitsStart && decimals === 0) return start;

  const numberEnd = at < end && (bytes[at]! | LOWER_CASE) === LOWER_E ? exponentEnd(bytes, at, end) : at;
  cell.text.point(bytes, start, numberEnd);
  if (numberEnd === at && mantissa <= Number.MAX_SAFE_INTEGER && decimals < powersOfTen.length) {
    // Both operands are exact, so the one rounding of the division gives the nearest double.
    cell.setNumber((negative ? -mantissa : mantissa) / powersOfTen[decimals]!);
  } else if (numberEnd === integerEnd) cell.type = TEXT;
  else cell.setNumber(Number(decodeUtf8(bytes, start, numberEnd).replace(",", ".")));
  return numberEnd;
}

/** The end of the exponent whose `e` is at `start`, or `start` if no digits follow. */
function exponentEnd(bytes: Uint8Array, start: number, end: number): number {
  const signed = start + 1 < end && (bytes[start + 1] === MINUS || bytes[start + 1] === PLUS);
  const digitsStart = start + (signed ? 2 : 1);
  let at = digitsStart;
  while (at < end && isDigit(bytes[at]!)) at++;
  return at > digitsStart ? at : start;
}

/** A word of up to ten letters as a number, whatever their case: five bits a letter. */
function wordKey(word: string): number {
  return [...word].reduce((key, letter) => key * 32 + (letter.charCodeAt(0) & 31), 0);
}

const TRUE = wordKey("true");
const FALSE = wordKey("false");
const NULL_WORD = wordKey("null");
const notFinite = ["nan", "inf", "infinity"].map(wordKey);

/** Like `readNumber`, for true, false, null, NaN, Inf and Infinity in any letter case. The last four are NULL. */
export function readWord(cell: Cell, bytes: Uint8Array, start: number, end: number): number {
  const signed = bytes[start] === MINUS || bytes[start] === PLUS;
  let at = signed ? start + 1 : start;
  let key = 0;
  for (; at < end && at - start < 10 && isLetter(bytes[at]!); at++) key = key * 32 + (bytes[at]! & 31);
  if (!signed && (key === TRUE || key === FALSE)) cell.setBoolean(key === TRUE);
  else if ((!signed && key === NULL_WORD) || notFinite.includes(key)) cell.set(null);
  else return start;
  cell.text.point(bytes, start, at);
  return at;
}
