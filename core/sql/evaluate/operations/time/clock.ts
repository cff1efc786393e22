import type { Json } from "../../../../aggregates/aggregate.ts";
import { parseIsoTime } from "../../../../formats/time/iso.ts";
import { dayMs, earliestMs, floorTo, formatTime, latestMs } from "../../../../protocol/time.ts";
import { type Calendar, calendarOf } from "../../../../windows/calendar.ts";
import { firstTimeShowing, offsetAt } from "../../../../windows/zones.ts";
import type { Duration } from "../../../parse/statement.ts";

/* Converts between times, wall times and text. A wall time is as in core/windows/zones.ts. */

export const hourMs = 3_600_000;

export const offsetOf = (zone: string, timeMs: number) => (zone === "UTC" ? 0 : offsetAt(zone, timeMs));

/** What the zone's clocks show, to be read with the UTC methods of `Date`. */
export const wallOf = (zone: string, timeMs: number) => new Date(Math.floor(timeMs) + offsetOf(zone, timeMs));

/** As in Postgres and DuckDB, a repeated wall time is its later one, and a skipped one goes by the earlier offset. */
export function timeOfWall(zone: string, wallMs: number): number {
  if (zone === "UTC") return wallMs;
  const [before, after] = [offsetAt(zone, wallMs - dayMs), offsetAt(zone, wallMs + dayMs)];
  return wallMs - (offsetAt(zone, wallMs - after) === after ? after : before);
}

/** Reads ISO 8601 text as Unix ms, in `zone` unless it has an offset. A date alone is the start of that day. */
export function parseTimeIn(zone: string, text: string): number | undefined {
  const parsed = parseIsoTime(text);
  if (parsed === undefined || zone === "UTC" || /[Zz+-]/.test(text.slice(10))) return parsed;
  return text.length === 10 ? firstTimeShowing(zone, parsed) : timeOfWall(zone, parsed);
}

const isInRange = (timeMs: number) => timeMs >= earliestMs && timeMs < latestMs;

/** A value as Unix ms, if it is a number or ISO text within the years 1 to 9999. */
export function timeIn(zone: string, value: Json): number | undefined {
  const timeMs = typeof value === "string" ? parseTimeIn(zone, value) : value;
  return typeof timeMs === "number" && isInRange(timeMs) ? timeMs : undefined;
}

/** The value of a "timestamp". */
export const timestampOf = (timeMs: number) => (isInRange(timeMs) ? formatTime(timeMs) : null);

/** The Unix ms of a value whose type is "timestamp". */
export const msOfTimestamp = (value: Json): Json => (typeof value === "string" ? (parseIsoTime(value) ?? null) : value);

/** As "+01:00". Seconds, which some zones had long ago, are left out. */
export function formatOffset(offsetMs: number): string {
  return (offsetMs < 0 ? "-" : "+") + new Date(Math.abs(offsetMs)).toISOString().slice(11, 16);
}

/** The same time as a "timestamp" that shows the zone's clocks. */
export function timestampIn(zone: string, timeMs: number): string | null {
  const offsetMs = floorTo(offsetOf(zone, timeMs), 60_000);
  return timestampOf(timeMs + offsetMs)?.replace("Z", formatOffset(offsetMs)) ?? null;
}

/** Months and days are those of the zone's calendar. A day past the end of the new month becomes its last. */
export function shifted(zone: string, timeMs: number, months: number, days: number, ms: number): number {
  if (months === 0 && days === 0) return timeMs + ms;
  const wall = wallOf(zone, timeMs);
  const day = wall.getUTCDate();
  wall.setUTCMonth(wall.getUTCMonth() + months);
  if (wall.getUTCDate() !== day) wall.setUTCDate(0);
  const [wallMs, offsetMs] = [wall.getTime() + days * dayMs, offsetOf(zone, timeMs)];
  // As in DuckDB, a wall time that is repeated keeps the offset that it came with.
  return (offsetOf(zone, wallMs - offsetMs) === offsetMs ? wallMs - offsetMs : timeOfWall(zone, wallMs)) + ms;
}

/** As `calendarOf`, for steps that may be counted from some wall time, in place of their unit's usual one. */
export function calendarFrom(
  zone: string,
  unit: Duration["unit"],
  stepMs: number,
  originMs?: number,
): Calendar | undefined {
  if (originMs === undefined || unit === "month") return calendarOf(zone, unit, { everyMs: stepMs });
  const { originMs: usualMs = 0, ...rest } = calendarOf(zone, "clock", { everyMs: stepMs }) ?? {};
  const restMs = usualMs + originMs - floorTo(usualMs + originMs, stepMs);
  return restMs !== 0 ? { ...rest, originMs: restMs } : "zone" in rest ? rest : undefined;
}
