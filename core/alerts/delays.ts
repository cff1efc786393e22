import { never } from "../protocol/time.ts";
import type { Windowing } from "../windows/bounds.ts";
import { floorOn } from "../windows/calendar.ts";

/*
 * How late a group's readings usually are. An alert waits that long before it trusts what more readings could change.
 */

/** The usual delay is the largest of this many windows'. */
const windowsKept = 10;
/** A late group is given one window more than it took, within these bounds, since its readings drift across windows. */
const marginMs = { least: 2000, most: 5 * 60_000 } as const;
/** A delay longer than both of these was a backlog, which is over once a reading comes on time. */
const backlog = { ms: 10 * 60_000, windows: 3 } as const;

/** One window's delay. Rolling windows that end within one length share one, since they share their readings. */
export interface Delay {
  /** The window's end, rounded down to its length. */
  at: number;
  /** How long after its end it last told something new, with a margin. 0 if it was on time. */
  ms: number;
  /** Whether late readings made a true verdict untrue, and the reverse. */
  wasTrue?: true;
  becameTrue?: true;
}

/** What one result has told of a group. `lateMs` is null if it was the window's first. */
export interface Arrival extends Pick<Delay, "wasTrue" | "becameTrue"> {
  end: number;
  lateMs: number | null;
}

export const usualDelayMs = (delays: readonly Delay[] = []) => Math.max(0, ...delays.map(({ ms }) => ms));

/** Whether late readings have lately overturned this kind of verdict, as they do a sum that is still growing. */
export function isOftenOverturned(delays: readonly Delay[] | undefined, isTrue: boolean): boolean {
  return delays?.some((delay) => (isTrue ? delay.wasTrue : delay.becameTrue)) ?? false;
}

/** Undefined if no window that is kept was late. `newest` is the end of the group's newest window. */
export function withArrival(
  delays: readonly Delay[] | undefined,
  { end, lateMs, ...overturned }: Arrival,
  newest: number,
  { lengthMs, everyMs, calendar }: Windowing,
): Delay[] | undefined {
  const at = floorOn(calendar, lengthMs, end);
  const backlogMs = lateMs === null ? Math.max(backlog.ms, backlog.windows * lengthMs) : never;
  let kept = (delays ?? []).filter(({ ms }) => ms <= backlogMs);
  if (end > newest - windowsKept * lengthMs) {
    const ms = lateMs === null ? 0 : lateMs + Math.min(marginMs.most, Math.max(marginMs.least, everyMs));
    const known = kept.find((each) => each.at === at);
    kept = [
      ...kept.filter((each) => each !== known),
      { ...known, ...overturned, at, ms: Math.max(ms, known?.ms ?? 0) },
    ];
  }
  const last = kept.sort((left, right) => left.at - right.at).slice(-windowsKept);
  return usualDelayMs(last) > 0 ? last : undefined;
}
