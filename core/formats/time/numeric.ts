import type { Cell, Span } from "../../batch/row.ts";
import { decodeUtf8 } from "../../batch/utf8.ts";
import { latestMs } from "../../protocol/time.ts";
import { COMMA, isDigit, MINUS, PLUS, POINT, ZERO } from "../ascii.ts";
import { type Instant, nanosecondsPerUnit } from "./instant.ts";

/** How many of a number's integer digits lie below the second. */
export const subsecondDigits = { s: 0, ms: 3, us: 6, ns: 9 } as const;

/** The fast path for a cell that holds whole seconds or ms as a number, in range. False for any other. */
export function readWholeTime({ number, text }: Cell, unitDigits: number | undefined, instant: Instant): boolean {
  // A longer spelling may have a fraction that the double has lost.
  if (text.length > 14 || number < 0 || !Number.isInteger(number)) return false;
  const digits = unitDigits ?? (number < 1e11 ? 0 : number < 1e14 ? 3 : 6);
  const timeMs = digits === 0 ? number * 1000 : number;
  if (digits > 3 || timeMs >= latestMs) return false;
  instant.seconds = Math.floor(timeMs / 1000);
  instant.nanoseconds = ((timeMs - instant.seconds * 1000) | 0) * 1_000_000;
  return true;
}

/**
 * Reads a count of seconds, ms, µs or ns since 1970 digit by digit, so that none is lost to a double. Without
 * `unitDigits` its size tells the unit. False if the text is not a number.
 */
export function readNumericTime(text: Span, unitDigits: number | undefined, instant: Instant): boolean {
  if (readPlainCount(text, unitDigits, instant)) return true;
  const { bytes, end } = text;
  const negative = bytes[text.start] === MINUS;
  const start = negative || bytes[text.start] === PLUS ? text.start + 1 : text.start;
  let at = start;
  while (at < end && isDigit(bytes[at]!)) at++;
  const integerEnd = at;
  if (integerEnd === start) return false;
  if (at < end && (bytes[at] === POINT || bytes[at] === COMMA)) at++;
  while (at < end && isDigit(bytes[at]!)) at++;
  const digitsEnd = at;
  const exponent = digitsEnd === end ? 0 : exponentOf(bytes, digitsEnd, end);
  if (exponent === undefined) return false;

  let first = start;
  while (first < digitsEnd && (bytes[first] === ZERO || first === integerEnd)) first++;
  const integerDigits = integerEnd - first + (first > integerEnd ? 1 : 0) + exponent;
  const secondDigits = integerDigits - (unitDigits ?? unitDigitsBySize(integerDigits));

  let seconds = 0;
  let nanoseconds = 0;
  at = first;
  // Twenty digits of seconds are out of range already.
  for (let place = Math.min(secondDigits, 20); place > -9; place--) {
    if (at === integerEnd) at++;
    const digit = at < digitsEnd ? bytes[at++]! - ZERO : 0;
    if (place > 0) seconds = seconds * 10 + digit;
    else nanoseconds = nanoseconds * 10 + digit;
  }
  const borrows = negative && nanoseconds > 0;
  instant.seconds = negative ? 0 - seconds - (borrows ? 1 : 0) : seconds;
  instant.nanoseconds = borrows ? 1e9 - nanoseconds : nanoseconds;
  return true;
}

/** The fast path for plain digits, as in line protocol. False for anything else, or for less than a second. */
function readPlainCount({ bytes, start, end }: Span, unitDigits: number | undefined, instant: Instant): boolean {
  const digits = unitDigits ?? unitDigitsBySize(end - start);
  const secondsEnd = end - digits;
  if (secondsEnd <= start || secondsEnd - start > 12 || bytes[start] === ZERO) return false;
  const billionsEnd = Math.max(start, secondsEnd - 9);
  const billions = valueOfDigits(bytes, start, billionsEnd);
  const seconds = valueOfDigits(bytes, billionsEnd, secondsEnd);
  const rest = valueOfDigits(bytes, secondsEnd, end);
  if ((billions | seconds | rest) < 0) return false;
  instant.seconds = billions * 1e9 + seconds;
  instant.nanoseconds = rest * nanosecondsPerUnit[digits]!;
  return true;
}

/** Of nine digits at most, so that it is done in integers. -1 if any byte is not a digit. */
function valueOfDigits(bytes: Uint8Array, start: number, end: number): number {
  let value = 0;
  for (let at = start; at < end; at++) {
    const digit = bytes[at]! - 0x30;
    if (digit >>> 0 > 9) return -1;
    value = (Math.imul(value, 10) + digit) | 0;
  }
  return value;
}

/** Seconds below 1e11, ms below 1e14, µs below 1e17, else ns. */
function unitDigitsBySize(integerDigits: number): number {
  return integerDigits <= 11 ? 0 : integerDigits <= 14 ? 3 : integerDigits <= 17 ? 6 : 9;
}

function exponentOf(bytes: Uint8Array, start: number, end: number): number | undefined {
  const match = end - start <= 5 ? /^e([+-]?\d+)$/i.exec(decodeUtf8(bytes, start, end)) : null;
  return match ? Number(match[1]) : undefined;
}
