import { dayMs } from "../../../../protocol/time.ts";
import { wallOf } from "./clock.ts";

const isoWeekday = (wall: Date) => wall.getUTCDay() || 7;

/** An ISO week belongs to the year that its Thursday is in. */
const thursdayOf = (wall: Date) => new Date(wall.getTime() + (4 - isoWeekday(wall)) * dayMs);

function dayOfYear(wall: Date): number {
  return 1 + (wall.getTime() - new Date(wall).setUTCMonth(0, 1)) / dayMs;
}

/** What can be read from a wall time. The names are part of stored keys. */
export const wallParts = {
  year: (wall) => wall.getUTCFullYear(),
  quarter: (wall) => Math.floor(wall.getUTCMonth() / 3) + 1,
  month: (wall) => wall.getUTCMonth() + 1,
  week: (wall) => Math.ceil(dayOfYear(thursdayOf(wall)) / 7),
  day: (wall) => wall.getUTCDate(),
  hour: (wall) => wall.getUTCHours(),
  minute: (wall) => wall.getUTCMinutes(),
  second: (wall) => wall.getUTCSeconds(),
  millisecond: (wall) => wall.getUTCSeconds() * 1000 + wall.getUTCMilliseconds(),
  dow: (wall) => wall.getUTCDay(),
  isodow: isoWeekday,
  doy: dayOfYear,
  isoyear: (wall) => thursdayOf(wall).getUTCFullYear(),
} satisfies Record<string, (wall: Date) => number>;

export const partNames = [...Object.keys(wallParts), "epoch"];

/** `name` is one of `partNames`. */
export function partReader(name: string, zone: string): (timeMs: number) => number {
  if (name === "epoch") return (timeMs) => timeMs / 1000;
  const read = wallParts[name as keyof typeof wallParts];
  return (timeMs) => read(wallOf(zone, timeMs));
}
