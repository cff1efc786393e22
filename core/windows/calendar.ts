import { dayMs, floorTo } from "../protocol/time.ts";
import { firstTimeShowing, latestShownBy, offsetAt } from "./zones.ts";

/*
 * Cuts time into steps. Steps are counted on a *nominal* clock, on which all days are equally long and so are all
 * months, and their edges are then turned into real times. With no calendar, the nominal clock is Unix time.
 */

const hourMs = 3_600_000;

/** The nominal lengths of the units that only a calendar has. A month is the Gregorian mean. */
export const calendarUnitsMs = { w: 7 * dayMs, mo: 2_629_746_000, y: 12 * 2_629_746_000 } as const;

/** It is stored with queries, so it is plain JSON. */
export interface Calendar {
  /** Steps follow this zone's clocks, so a day may have 23 or 25 hours. */
  readonly zone?: string;
  /** Steps are counted from this time on those clocks, and not from 1970-01-01. */
  readonly originMs?: number;
  /** Steps are whole months. */
  readonly months?: true;
}

/** 1970-01-05. */
const firstMondayMs = 4 * dayMs;
/** A winter and a summer with the offsets that zones have today. They are fixed so that a query's windows never move. */
const referencesMs = [Date.UTC(2026, 0, 15), Date.UTC(2026, 6, 15)] as const;

/**
 * The calendar for windows that start every `everyMs`. Undefined if they need none, since they are those of Unix time.
 * Steps of an hour or less do not stretch when the clocks change: the repeated hour is a window of its own. But where
 * the clocks move by half an hour, hours must stretch to start on the hour all year.
 */
export function calendarOf(
  zone: string,
  unit: "clock" | "week" | "month",
  { everyMs }: { everyMs: number },
): Calendar | undefined {
  const local = zone === "UTC" ? undefined : { zone };
  if (unit === "month") return { ...local, months: true };
  if (unit === "week") return { ...local, originMs: firstMondayMs };
  if (!local || everyMs > hourMs) return local;
  const offsetMs = offsetAt(zone, referencesMs[0]);
  const changeMs = Math.abs(offsetAt(zone, referencesMs[1]) - offsetMs);
  if (changeMs > 0 && changeMs < everyMs) return local;
  return offsetMs % everyMs === 0 ? undefined : { originMs: -offsetMs - floorTo(-offsetMs, everyMs) };
}

/** The start of the step that holds `timeMs`, or that holds the nominal time `backMs` before it. */
export function floorOn(calendar: Calendar | undefined, stepMs: number, timeMs: number, backMs = 0): number {
  if (!calendar) return floorTo(timeMs - backMs, stepMs);
  return realOf(calendar, floorTo(nominalOf(calendar, timeMs) - backMs, stepMs));
}

/** The edge that lies a nominal `byMs` after `edgeMs`, at which a step starts. `byMs` may be negative. */
export function shiftOn(calendar: Calendar | undefined, stepMs: number, edgeMs: number, byMs: number): number {
  if (!calendar) return edgeMs + byMs;
  const shifted = realOf(calendar, floorTo(nominalOf(calendar, edgeMs), stepMs) + byMs);
  // A step that the clocks jumped over takes no time, as does the day that a zone loses by crossing the date line.
  return shifted === edgeMs && byMs < 0 ? floorOn(calendar, stepMs, edgeMs - 1) : shifted;
}

/** How many steps lie between two edges, counting any that the clocks jumped over. */
export function stepsBetween(calendar: Calendar | undefined, stepMs: number, fromMs: number, toMs: number): number {
  if (!calendar) return (toMs - fromMs) / stepMs;
  return Math.floor(nominalOf(calendar, toMs) / stepMs) - Math.floor(nominalOf(calendar, fromMs) / stepMs);
}

/** Bounds on the real length of whole steps whose nominal length is `lengthMs`, under any zone data. */
export function lengthsOn(calendar: Calendar | undefined, lengthMs: number): { shortestMs: number; longestMs: number } {
  const months = calendar?.months && lengthMs / calendarUnitsMs.mo;
  const [shortestMs, longestMs] = months ? [28 * months * dayMs, 31 * months * dayMs] : [lengthMs, lengthMs];
  // A zone that crosses the date line loses or repeats a day, and may change to summer time as well.
  const slackMs = calendar?.zone ? dayMs + 2 * hourMs : 0;
  return { shortestMs: Math.max(0, shortestMs - slackMs), longestMs: longestMs + slackMs };
}

/** How far the nominal clock has come by `timeMs`. It never goes back, and on a calendar of months it counts whole ones. */
function nominalOf({ zone, originMs = 0, months }: Calendar, timeMs: number): number {
  const wallMs = zone ? latestShownBy(zone, timeMs) : timeMs;
  if (!months || !isDate(wallMs)) return wallMs - originMs;
  const date = new Date(Math.floor(wallMs));
  return (12 * (date.getUTCFullYear() - 1970) + date.getUTCMonth()) * calendarUnitsMs.mo;
}

/** The first time by which the nominal clock has come to `nominalMs`. */
function realOf({ zone, originMs = 0, months }: Calendar, nominalMs: number): number {
  const wallMs = months && isDate(nominalMs) ? Date.UTC(1970, nominalMs / calendarUnitsMs.mo) : nominalMs + originMs;
  return zone ? firstTimeShowing(zone, wallMs) : wallMs;
}

/** Months are stepped evenly beyond what a `Date` holds. Both clocks agree at this bound: a multiple of 400 years. */
const isDate = (timeMs: number) => Math.abs(timeMs) < 600 * 400 * calendarUnitsMs.y;
