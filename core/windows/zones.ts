import { LRUCache } from "lru-cache";
import { Temporal } from "temporal-polyfill";
import { floorTo, never } from "../protocol/time.ts";

/*
 * A *wall time* is what a zone's clocks show, written as the Unix ms of the UTC time that looks the same. Every function
 * here takes any time, even `never`, and a zone that exists.
 */

const dayMs = 86_400_000;

/** No zone changed its clocks before this. */
const firstChangeMs = Date.UTC(1800, 0);
/** From here on every zone follows a yearly rule, and dates and weekdays repeat every 400 years. */
const cycle = { fromMs: Date.UTC(2100, 0), lengthMs: 146_097 * dayMs } as const;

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

/** Asks about a day with the same offsets within seven centuries, since Temporal remembers all that it has been asked. */
function lookUp(zone: string, start: number): Offsets {
  const twin =
    start < cycle.fromMs ? Math.max(start, firstChangeMs) : cycle.fromMs + ((start - cycle.fromMs) % cycle.lengthMs);
  const [before, after] = [inZone(zone, twin - dayMs), inZone(zone, twin + 2 * dayMs)];
  const [beforeMs, afterMs] = [before.offsetNanoseconds / 1e6, after.offsetNanoseconds / 1e6];
  const changeAt = beforeMs === afterMs ? never : before.getTimeZoneTransition("next")!.epochMilliseconds;
  return { beforeMs, afterMs, changeAt: changeAt + (start - twin) };
}

const inZone = (zone: string, timeMs: number) =>
  Temporal.Instant.fromEpochMilliseconds(timeMs).toZonedDateTimeISO(zone);
