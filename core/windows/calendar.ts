import { earliestMs, floorTo, latestMs } from "../protocol/time.ts";
import { firstTimeShowing, offsetAt } from "./zones.ts";

/*
 * Cuts time into steps. Steps are counted on a *nominal* clock, on which all days are equally long and so are all
 * months, and their edges are then turned into real times. With no calendar, the nominal clock is Unix time.
 */

const hourMs = 3_600_000;
const dayMs = 24 * hourMs;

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
/** Any date on which zones have the offsets that they have today. It is fixed so that a query's windows never move. */
const referenceMs = Date.UTC(2026, 0, 15);

/**
 * The calendar for windows that start every `everyMs`, a multiple of `paneMs`. Undefined if they need none, since they
 * are those of Unix time. Panes of an hour or less do not stretch when the clocks change: the repeated hour is a pane.
 */
export function calendarOf(
  zone: string,
  unit: "clock" | "week" | "month",
  { everyMs, paneMs }: { everyMs: number; paneMs: number },
): Calendar | undefined {
  const local = zone === "UTC" ? undefined : { zone };
  if (unit === "month") return { ...local, months: true };
  if (unit === "week") return { ...local, originMs: firstMondayMs };
  if (!local || paneMs > hourMs) return local;
  const offsetMs = offsetAt(zone, referenceMs);
  return offsetMs % everyMs === 0 ? undefined : { originMs: -offsetMs - floorTo(-offsetMs, everyMs) };
}

/** The start of the step that holds `timeMs`. Times that are out of range, such as `never`, are stepped evenly. */
export function floorOn(calendar: Calendar | undefined, stepMs: number, timeMs: number): number {
  return calendar ? realOf(calendar, nominalStartOf(calendar, stepMs, timeMs)) : floorTo(timeMs, stepMs);
}

/** The edge that lies a nominal `byMs`, a multiple of `stepMs`, after the edge `edgeMs`. `byMs` may be negative. */
export function shiftOn(calendar: Calendar | undefined, stepMs: number, edgeMs: number, byMs: number): number {
  if (!calendar) return edgeMs + byMs;
  const nominalMs = nominalStartOf(calendar, stepMs, edgeMs) + byMs;
  const shifted = realOf(calendar, nominalMs);
  // A zone that has moved across the date line lacks a day.
  return shifted === edgeMs && byMs < 0 ? realOf(calendar, nominalMs - stepMs) : shifted;
}

/** How many steps lie between two edges. */
export function stepsBetween(calendar: Calendar | undefined, stepMs: number, fromMs: number, toMs: number): number {
  if (!calendar) return (toMs - fromMs) / stepMs;
  return (nominalStartOf(calendar, stepMs, toMs) - nominalStartOf(calendar, stepMs, fromMs)) / stepMs;
}

function nominalStartOf(calendar: Calendar, stepMs: number, timeMs: number): number {
  const { zone, originMs = 0, months } = calendar;
  const wallMs = zone ? timeMs + offsetAt(zone, timeMs) : timeMs;
  const start = floorTo(months && isInRange(wallMs) ? nominalMonthOf(wallMs) : wallMs - originMs, stepMs);
  // Clocks that go back over an edge do not return to the step before it.
  return zone && realOf(calendar, start + stepMs) <= timeMs ? start + stepMs : start;
}

function realOf({ zone, originMs = 0, months }: Calendar, nominalMs: number): number {
  const wallMs = months && isInRange(nominalMs) ? Date.UTC(1970, nominalMs / calendarUnitsMs.mo) : nominalMs + originMs;
  return zone ? firstTimeShowing(zone, wallMs) : wallMs;
}

function nominalMonthOf(wallMs: number): number {
  const date = new Date(wallMs);
  return (12 * (date.getUTCFullYear() - 1970) + date.getUTCMonth()) * calendarUnitsMs.mo;
}

/** Wide enough for any window of any reading, and within what a `Date` can hold. */
const isInRange = (timeMs: number) => timeMs > 8 * earliestMs && timeMs < 8 * latestMs;
