import { Span } from "../../batch/row.ts";
import { COLON, COMMA, isDigit, LOWER_CASE, LOWER_T, LOWER_Z, MINUS, PLUS, POINT, SPACE, ZERO } from "../ascii.ts";
import { Instant, nanosecondsPerUnit } from "./instant.ts";
import type { Zone } from "./zone.ts";

/** What `twoDigits` returns for non-digits. It is so large that every range check fails. */
const NOT_DIGITS = 100_000;

/** Reads `2024-01-31`, optionally with `T` or a space, `23:59[:59[.fraction]]`, and `Z` or an offset. */
export class IsoReader {
  readonly #zone: Zone | undefined;
  /** Readings mostly share their date with the one before. */
  #lastDate = -1;
  #lastMidnightSeconds = Number.NaN;

  /** `zone` is for times that carry none; without it they are UTC. */
  constructor(zone: Zone | undefined) {
    this.#zone = zone;
  }

  /** False if the text is not of this form, or names a date or time that does not exist. */
  read({ bytes, start, end }: Span, instant: Instant): boolean {
    if (end - start < 10 || bytes[start + 4] !== MINUS || bytes[start + 7] !== MINUS) return false;
    let seconds = this.#midnightSeconds(bytes, start);
    let nanoseconds = 0;
    let at = start + 10;

    if (at < end) {
      const separated = (bytes[at]! | LOWER_CASE) === LOWER_T || bytes[at] === SPACE;
      if (!separated || end - at < 6 || bytes[at + 3] !== COLON) return false;
      const hour = twoDigits(bytes, at + 1);
      const minute = twoDigits(bytes, at + 4);
      let second = 0;
      at += 6;
      if (end - at >= 3 && bytes[at] === COLON) {
        second = twoDigits(bytes, at + 1);
        at += 3;
        if (end - at >= 2 && (bytes[at] === POINT || bytes[at] === COMMA) && isDigit(bytes[at + 1]!)) {
          const fractionStart = ++at;
          for (; at < end && isDigit(bytes[at]!); at++) {
            if (at - fractionStart < 9) nanoseconds = nanoseconds * 10 + (bytes[at]! - ZERO);
          }
          nanoseconds *= nanosecondsPerUnit[Math.min(at - fractionStart, 9)]!;
        }
      }
      // 24:00:00 and the leap second :60 run over into what follows.
      const secondOfDay = hour * 3600 + minute * 60 + second;
      if (minute > 59 || second > 60 || secondOfDay > 86_400) return false;
      seconds += secondOfDay;
    }

    if (at < end) seconds -= offsetSeconds(bytes, at, end);
    if (Number.isNaN(seconds)) return false;
    instant.seconds = at === end && this.#zone ? this.#zone.toUtc(seconds) : seconds;
    instant.nanoseconds = nanoseconds;
    return true;
  }

  /** NaN for a date that does not exist. */
  #midnightSeconds(bytes: Uint8Array, start: number): number {
    const year = twoDigits(bytes, start) * 100 + twoDigits(bytes, start + 2);
    const month = twoDigits(bytes, start + 5);
    const day = twoDigits(bytes, start + 8);
    if (year > 9999 || month < 1 || month > 12 || day < 1 || day > 31) return Number.NaN;
    const date = (year * 16 + month) * 32 + day;
    if (date !== this.#lastDate) {
      // Unlike Date.UTC, this takes the years below 100 as they are.
      const midnight = new Date(0);
      midnight.setUTCFullYear(year, month - 1, day);
      this.#lastDate = date;
      this.#lastMidnightSeconds = midnight.getUTCDate() === day ? midnight.getTime() / 1000 : Number.NaN;
    }
    return this.#lastMidnightSeconds;
  }
}

const utcReader = new IsoReader(undefined);
/** SQL and URLs allow a space before the offset. Unlike readings, they allow no 24:00, leap second or decimal comma. */
const typedPattern =
  /^(\d{4}-\d\d-\d\d)(?:([T ](?!24)\d\d:\d\d(?::[0-5]\d(?:\.\d+)?)?)\s?(?:Z|([+-])(\d\d)(?::?(\d\d))?)?)?$/i;

/** Reads a time in SQL or a URL as Unix ms, in UTC unless it has an offset. Undefined if it is not ISO 8601. */
export function parseIsoTime(text: string): number | undefined {
  const [, date = "", clock = "", sign = "+", hours = 0, minutes = 0] = typedPattern.exec(text) ?? [];
  const instant = new Instant();
  if (!utcReader.read(Span.of(date + clock), instant)) return undefined;
  // The reader would refuse an offset such as +25:00, but stored SQL may hold one, and must go on compiling.
  instant.seconds -= (sign === "+" ? 60 : -60) * (Number(hours) * 60 + Number(minutes));
  return instant.toMs();
}

function twoDigits(bytes: Uint8Array, at: number): number {
  const tens = bytes[at]!;
  const ones = bytes[at + 1]!;
  return isDigit(tens) && isDigit(ones) ? (tens - ZERO) * 10 + (ones - ZERO) : NOT_DIGITS;
}

/** Reads `Z`, `+01`, `+0130` or `+01:30`. NaN for anything else. */
function offsetSeconds(bytes: Uint8Array, start: number, end: number): number {
  const length = end - start;
  if (length === 1) return (bytes[start]! | LOWER_CASE) === LOWER_Z ? 0 : Number.NaN;
  const sign = bytes[start] === PLUS ? 1 : bytes[start] === MINUS ? -1 : Number.NaN;
  if (length !== 3 && length !== 5 && (length !== 6 || bytes[start + 3] !== COLON)) return Number.NaN;
  const hours = twoDigits(bytes, start + 1);
  const minutes = length === 3 ? 0 : twoDigits(bytes, end - 2);
  return hours < 24 && minutes < 60 ? sign * (hours * 3600 + minutes * 60) : Number.NaN;
}
