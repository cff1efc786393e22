import { parseDuration } from "../../protocol/time.ts";
import { calendarUnitsMs } from "../../windows/calendar.ts";
import { excerpt, invalid } from "../error.ts";
import { nearest, suggest } from "../suggest.ts";
import type { Duration } from "./statement.ts";

/** The words that people write for each unit, in the singular. */
const unitWords = {
  ms: ["millisecond", "msec", "milli"],
  s: ["second", "sec"],
  m: ["minute", "min"],
  h: ["hour", "hr"],
  d: ["day"],
  w: ["week", "wk"],
  mo: ["month", "mon"],
  y: ["year", "yr"],
};
export const unitsByWord = new Map(
  Object.entries(unitWords).flatMap(([unit, words]) =>
    [unit, ...words, ...words.map((word) => `${word}s`)].map((word) => [word, unit] as const),
  ),
);

/** "hour" for "h" or "hrs". A lone "M" has none, since it could mean minutes or months. */
export function fullUnitName(word: string): string | undefined {
  const unit = word === "M" ? undefined : unitsByWord.get(word.toLowerCase());
  return unit && unitWords[unit as keyof typeof unitWords][0];
}

export const capitalUnitAdvice = "Write 1m for a minute, 1mo for a month or 1y for a year.";

/** Refuses a duration such as `1M`, which `readDuration` takes for a minute. */
export function refuseCapitalM(text: string, offset: number): void {
  if (/\dM(?![A-Za-z])/.test(text))
    throw invalid(`The M of ${excerpt(text)} could mean minutes or months. ${capitalUnitAdvice}`, offset);
}

/** Reads the length of a window: "30s", "1h30m", or a whole number of weeks, months or years. */
export function readDuration(text: string, offset: number): Duration {
  const lower = text.toLowerCase();
  const ms = parseDuration(lower);
  if (ms) return { ms, unit: "clock", text, offset };
  const [, amount = "", word = ""] = /^([\d.]+)([a-z]+)$/.exec(lower) ?? [];
  const refuse = (advice: string) => invalid(`${excerpt(text)} is not a duration of 1ms or more. ${advice}`, offset);
  if (/\dY$/.test(text)) throw refuse(capitalUnitAdvice);
  if (word === "w" || word === "mo" || word === "y") {
    if (!/^0*[1-9]\d{0,8}$/.test(amount)) throw refuse("Weeks, months and years are whole: write 1w, 18mo or 10d.");
    return { ms: Number(amount) * calendarUnitsMs[word], unit: word === "w" ? "week" : "month", text, offset };
  }
  const [, before, last] = /^(.*\d)([a-z]+)$/.exec(lower) ?? [];
  if (!last || Object.hasOwn(unitWords, last)) throw refuse("Write one such as 500ms, 30s, 5m, 1h, 1d, 1w, 1mo or 1y.");
  throw unknownUnit(last, before!, offset);
}

/** Whether text such as `5m`, `5min` or `5minuts` is meant as a duration, and not as a name such as `2nd`. */
export function isMeantAsDuration(text: string): boolean {
  const [, word] = /^(?:[\d.]+(?:ms|mo|[smhdwy]))*[\d.]+([a-z]+)$/.exec(text.toLowerCase()) ?? [];
  return word !== undefined && (unitsByWord.has(word) || (word.length > 3 && suggest(word, unitsByWord.keys()) !== ""));
}

function unknownUnit(word: string, amount: string, offset: number) {
  const meant =
    /^q/.test(word) && Number(amount)
      ? `${3 * Number(amount)}mo`
      : `${excerpt(amount)}${unitsByWord.get(nearest(word, unitsByWord.keys()))}`;
  const message = `There is no unit "${excerpt(word)}". Did you mean ${meant}? The units are ms, s, m, h, d, w, mo and y.`;
  return invalid(message, offset);
}
