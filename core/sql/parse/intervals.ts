import { dayMs } from "../../protocol/time.ts";
import { calendarUnitsMs } from "../../windows/calendar.ts";
import { excerpt, invalid } from "../error.ts";
import { hourMs } from "../evaluate/operations/time/clock.ts";
import { nearest } from "../suggest.ts";
import { capitalUnitAdvice, readDuration, refuseCapitalM, unitsByWord } from "./durations.ts";
import type { Expression, Literal } from "./expression.ts";
import { call, literal } from "./nodes.ts";

/** As in Postgres, months and days are those of a calendar, so neither has a fixed length. */
export type Interval = [months: number, days: number, ms: number];

const units: Record<string, Interval> = {
  ms: [0, 0, 1],
  s: [0, 0, 1000],
  m: [0, 0, 60_000],
  h: [0, 0, hourMs],
  d: [0, 1, 0],
  w: [0, 7, 0],
  mo: [1, 0, 0],
  y: [12, 0, 0],
};

/** One of a unit, such as "hours" or "mo". */
export function unitNamed(word: string): Interval | undefined {
  const lower = word.toLowerCase();
  return /^quarters?$/.test(lower) ? [3, 0, 0] : units[unitsByWord.get(lower) ?? ""];
}

export function requireUnit(word: string, offset: number): Interval {
  const unit = unitNamed(word);
  if (unit) return unit;
  const meant = nearest(word, ["millisecond", "second", "minute", "hour", "day", "week", "month", "quarter", "year"]);
  throw invalid(`There is no unit "${excerpt(word)}". Did you mean ${meant}?`, offset);
}

/** So many of an interval. A part of a day becomes hours, and a part of a month is refused. */
export function times([months, days, ms]: Interval, count: number, offset: number): Interval {
  const wholeDays = Math.trunc(days * count);
  const product: Interval = [months * count, wholeDays, Math.round(ms * count + (days * count - wholeDays) * dayMs)];
  if (product.every(Number.isSafeInteger)) return product;
  throw invalid("An interval takes whole months, and cannot be this long. For a part of a month, write days.", offset);
}

const term = /\s*([+-]?(?:\d+(?:\.\d*)?|\.\d+))\s*([a-z]+),?|\s*([+-]?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?/giy;

/** Reads the text of an INTERVAL: '90 minutes', '1 day 2 hours', '5m' or '01:30:00'. */
export function readInterval(text: string, offset: number): Interval {
  const trimmed = text.trim();
  const terms = [...trimmed.matchAll(term)];
  if (terms.length === 0 || terms.map(([matched]) => matched).join("") !== trimmed)
    throw invalid(`'${excerpt(text)}' is not an interval. Write one such as '5 minutes' or '1 day 12 hours'.`, offset);
  const parts = terms.map(([, amount, word, sign, hours, minutes, seconds = 0]) => {
    if (word === "M")
      throw invalid(`The M of '${excerpt(text)}' could mean minutes or months. ${capitalUnitAdvice}`, offset);
    if (word) return times(requireUnit(word, offset), Number(amount), offset);
    const total = 3600 * Number(hours) + 60 * Number(minutes) + Number(seconds);
    return times(units.s!, sign === "-" ? -total : total, offset);
  });
  return parts.reduce((sum, part) => sum.map((amount, index) => amount + part[index]!) as Interval);
}

/** Reads a bare duration, as in `now() - 7d`. As in InfluxQL, its days are 24 hours long. */
export function readBareInterval(text: string, offset: number): Interval {
  refuseCapitalM(text, offset);
  const { ms, unit } = readDuration(text, offset);
  return unit === "month" ? [ms / calendarUnitsMs.mo, 0, 0] : [0, 0, ms];
}

export function intervalNode(interval: Interval, offset: number): Expression {
  const amounts = interval.map((amount) => literal(amount + 0, offset));
  return call("INTERVAL", amounts, offset);
}

export function intervalOf(expression: Expression): Interval | undefined {
  if (expression.kind !== "call" || expression.name !== "INTERVAL") return undefined;
  return expression.operands.map((operand) => (operand as Literal).value) as Interval;
}
