import { earliestMs, latestMs, parseDuration } from "../../protocol/time.ts";
import { parseIsoTime } from "./iso.ts";

export const timeRule = "must be an ISO 8601 time, Unix milliseconds, or an offset from now such as -6h";

/** Reads a time as users write one in a URL, a body or a frame. NaN if it is none. */
export function parseGivenTime(given: unknown, now: number): number {
  const timeMs = typeof given === "number" ? given : typeof given === "string" ? parseText(given, now) : Number.NaN;
  return timeMs >= earliestMs && timeMs <= latestMs ? timeMs : Number.NaN;
}

function parseText(text: string, now: number): number {
  if (/^-?\d+(\.\d+)?$/.test(text)) return Number(text);
  if (text === "now") return now;
  if (text.startsWith("-")) return now - (parseDuration(text.slice(1)) ?? Number.NaN);
  // An offset's + turns into a space in a URL that was not escaped.
  return parseIsoTime(text.replace(/(T[\d:.]+) (?=\d\d:?\d\d$)/, "$1+")) ?? Number.NaN;
}
