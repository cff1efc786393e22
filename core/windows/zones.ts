import { LRUCache } from "lru-cache";
import { Temporal } from "temporal-polyfill";
import { earliestMs, floorTo, latestMs } from "../protocol/time.ts";

/* A *wall time* is what a zone's clocks show, written as the Unix ms of the UTC time that looks the same. */

const dayMs = 86_400_000;

/** A zone's offset as one UTC day begins, and the change that it has during that day, if any. */
interface Day {
  offsetMs: number;
  change?: { at: number; offsetMs: number };
}

/** Looking an offset up takes tens of microseconds, and every reading may need one. */
const days = new LRUCache<string, Day>({ max: 20_000 });
const last = { zone: "", start: Number.NaN, day: { offsetMs: 0 } as Day };

/** How far a zone's clocks are ahead of UTC at some time. The zone must exist. */
export function offsetAt(zone: string, timeMs: number): number {
  if (!(timeMs >= earliestMs && timeMs < latestMs)) return 0;
  const { offsetMs, change } = dayOf(zone, floorTo(timeMs, dayMs));
  return change && timeMs >= change.at ? change.offsetMs : offsetMs;
}

/** The first time at which a zone's clocks show `wallMs`, or jump over it. */
export function firstTimeShowing(zone: string, wallMs: number): number {
  const [before, after] = [offsetAt(zone, wallMs - dayMs), offsetAt(zone, wallMs + dayMs)];
  if (before === after || offsetAt(zone, wallMs - before) === before) return wallMs - before;
  if (offsetAt(zone, wallMs - after) === after) return wallMs - after;
  return inZone(zone, wallMs - after).getTimeZoneTransition("next")!.epochMilliseconds;
}

function dayOf(zone: string, start: number): Day {
  if (last.start === start && last.zone === zone) return last.day;
  const key = `${zone} ${start}`;
  const day = days.get(key) ?? lookUp(zone, start);
  days.set(key, day);
  Object.assign(last, { zone, start, day });
  return day;
}

function lookUp(zone: string, start: number): Day {
  const first = inZone(zone, start);
  const [offsetMs, nextMs] = [first.offsetNanoseconds / 1e6, inZone(zone, start + dayMs).offsetNanoseconds / 1e6];
  if (offsetMs === nextMs) return { offsetMs };
  return { offsetMs, change: { at: first.getTimeZoneTransition("next")!.epochMilliseconds, offsetMs: nextMs } };
}

const inZone = (zone: string, timeMs: number) =>
  Temporal.Instant.fromEpochMilliseconds(timeMs).toZonedDateTimeISO(zone);
