import { LRUCache } from "lru-cache";
import { Temporal } from "temporal-polyfill";
import { offsetsAroundDay } from "../formats/time/zone.ts";
import { dayMs, floorTo, never } from "../protocol/time.ts";

/*
 * A *wall time* is what a zone's clocks show, written as the Unix ms of the UTC time that looks the same. Every function
 * here takes any time, even `never`, and a zone that exists.
 */

/**
 * Temporal never forgets a date that it has been asked about, and SQL can name any date in any zone. So it is asked only
 * about these years, which hold nearly all readings and take about 50 KB a zone.
 */
const usualYears = { fromMs: Date.UTC(2000, 0), toMs: Date.UTC(2050, 0) } as const;
/** A `Date` holds a few more days than this on either side of 1970. */
const daysMax = 99_999_990;

/** A zone's offsets over a UTC day and the two beside it. No zone changes its clocks twice within three days. */
interface Offsets {
  beforeMs: number;
  afterMs: number;
  /** `never` if the two are the same. */
  changeAt: number;
}

const noOffsets: Offsets = { beforeMs: 0, afterMs: 0, changeAt: never };

/** Looking offsets up takes tens of microseconds, and every reading may need them. */
const days = new LRUCache<string, Offsets>({ max: 10_000 });
let last = { zone: "", start: Number.NaN, offsets: noOffsets };

/** How far a zone's clocks are ahead of UTC at some time. */
export function offsetAt(zone: string, timeMs: number): number {
  const { beforeMs, afterMs, changeAt } = offsetsAround(zone, timeMs);
  return timeMs < changeAt ? beforeMs : afterMs;
}

/** The first time at which a zone's clocks show `wallMs`, or jump over it. */
export function firstTimeShowing(zone: string, wallMs: number): number {
  const { beforeMs, afterMs, changeAt } = offsetsAround(zone, wallMs);
  return wallMs - beforeMs < changeAt ? wallMs - beforeMs : Math.max(changeAt, wallMs - afterMs);
}

/** The latest wall time that a zone's clocks have shown by `timeMs`. It stands still while they repeat an hour. */
export function latestShownBy(zone: string, timeMs: number): number {
  const { beforeMs, afterMs, changeAt } = offsetsAround(zone, timeMs);
  return timeMs < changeAt ? timeMs + beforeMs : Math.max(timeMs + afterMs, changeAt - 1 + beforeMs);
}

function offsetsAround(zone: string, timeMs: number): Offsets {
  const start = floorTo(timeMs, dayMs);
  if (last.start === start && last.zone === zone) return last.offsets;
  if (!Number.isFinite(start)) return noOffsets;
  const key = `${zone} ${start / dayMs}`;
  let offsets = days.get(key);
  if (!offsets) {
    offsets = lookUp(zone, start);
    days.set(key, offsets);
  }
  last = { zone, start, offsets };
  return offsets;
}

function lookUp(zone: string, start: number): Offsets {
  if (start < usualYears.fromMs || start >= usualYears.toMs) return lookUpUnusual(zone, start / dayMs);
  const [before, after] = [inZone(zone, start - dayMs), inZone(zone, start + 2 * dayMs)];
  const [beforeMs, afterMs] = [before.offsetNanoseconds / 1e6, after.offsetNanoseconds / 1e6];
  const changeAt = beforeMs === afterMs ? never : before.getTimeZoneTransition("next")!.epochMilliseconds;
  return { beforeMs, afterMs, changeAt };
}

/** From the same zone data, by the way in which readings' times are read. */
function lookUpUnusual(zone: string, day: number): Offsets {
  const { offsetBefore, offsetAfter, changeAt } = offsetsAroundDay(zone, Math.max(-daysMax, Math.min(daysMax, day)));
  const changes = offsetBefore !== offsetAfter;
  return { beforeMs: 1000 * offsetBefore, afterMs: 1000 * offsetAfter, changeAt: changes ? 1000 * changeAt : never };
}

const inZone = (zone: string, timeMs: number) =>
  Temporal.Instant.fromEpochMilliseconds(timeMs).toZonedDateTimeISO(zone);
