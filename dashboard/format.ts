import type { Json, Row } from "../client/index.ts";
import { getOrCreate } from "../core/lists.ts";

const fractions = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });
const digits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 4 });

const timeStyles = {
  second: { timeStyle: "medium" },
  minute: { timeStyle: "short" },
  day: { day: "numeric", month: "short" },
  date: { dateStyle: "medium" },
  whole: { dateStyle: "medium", timeStyle: "medium" },
} as const;
const timeFormats = new Map<string, Intl.DateTimeFormat>();

export function formatNumber(value: number): string {
  if (value !== 0 && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e16)) return value.toExponential(2);
  return (Math.abs(value) < 1 ? digits : fractions).format(value);
}

/** Short enough for an axis. */
export function formatTick(value: number): string {
  return Math.abs(value) >= 1e5 && Math.abs(value) < 1e15 ? compact.format(value) : formatNumber(value);
}

/** As it was sent: a number may be a position, a year or an id, so it is neither rounded nor grouped. */
export function formatValue(value: Json): string {
  if (value === null) return "NULL";
  return typeof value === "string" ? value : JSON.stringify(value);
}

export function formatPairs(row: Row): string {
  return Object.entries(row)
    .map(([name, value]) => `${name} = ${formatValue(value)}`)
    .join(", ");
}

/** With no `timeZone`, in the viewer's. */
export function formatTimeAs(style: keyof typeof timeStyles, timeMs: number, timeZone?: string): string {
  const create = () => new Intl.DateTimeFormat("en-GB", { ...timeStyles[style], timeZone });
  return getOrCreate(timeFormats, `${style} ${timeZone}`, create).format(timeMs);
}

/** With the date unless it is today. */
export function formatClock(time: string | number, zone?: string): string {
  const timeMs = new Date(time).getTime();
  const isToday = formatTimeAs("date", timeMs, zone) === formatTimeAs("date", Date.now(), zone);
  return formatTimeAs(isToday ? "second" : "whole", timeMs, zone);
}

export function formatAge(ageMs: number): string {
  const seconds = Math.floor(ageMs / 1000);
  if (seconds < 2) return "just now";
  if (seconds < 120) return `${seconds} s ago`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min ago`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)} h ago` : `${Math.floor(seconds / 86_400)} days ago`;
}

export function counted(count: number, noun: string): string {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}
