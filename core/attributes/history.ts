import type { TimeSpan } from "../archive/spans.ts";
import { append } from "../lists.ts";
import type { Value } from "../protocol/data/reading.ts";
import { earliestMs, latestMs } from "../protocol/time.ts";

/** The values that begin to hold at a time. Each follows its attribute's key, and NULL removes the attribute. */
export type Change = [fromMs: number, ...keysAndValues: Value[]];

/** All that has been said of one source, oldest first. It is stored as JSON. */
export type History = readonly Change[];

/** One attribute of one source, oldest first. The first value is not NULL, and none equals the one before it. */
export type Timeline = readonly Step[];
type Step = readonly [fromMs: number, value: Value];

/** Attributes match in any letter case, as fields do. */
export const keyOf = (name: string) => name.toLowerCase();

export function timelinesOf(history: History): Map<string, Timeline> {
  const timelines = new Map<string, Step[]>();
  for (const change of history)
    for (let at = 1; at < change.length; at += 2)
      append(timelines, change[at] as string, [change[0], change[at + 1] as Value]);
  return timelines;
}

export function historyOf(timelines: ReadonlyMap<string, Timeline>): History {
  const changes = new Map<number, Change>();
  for (const [key, timeline] of timelines) {
    for (const [fromMs, value] of timeline) {
      const change = changes.get(fromMs);
      if (change) change.push(key, value);
      else changes.set(fromMs, [fromMs, key, value]);
    }
  }
  return [...changes.values()].sort((left, right) => left[0] - right[0]);
}

/** The history of just these attributes. */
export function narrowed(history: History, keys: ReadonlySet<string>): History {
  const changes: Change[] = [];
  for (const change of history) {
    const kept: Change = [change[0]];
    for (let at = 1; at < change.length; at += 2)
      if (keys.has(change[at] as string)) kept.push(change[at] as string, change[at + 1] as Value);
    if (kept.length > 1) changes.push(kept);
  }
  return changes;
}

/** A reading's value. The attribute wins while it holds, and before its first value it only fills in for a missing one. */
export function joinedValue(history: History, key: string, timeMs: number, sent: Value): Value {
  let first: Value = null;
  for (let index = history.length - 1; index >= 0; index--) {
    const change = history[index]!;
    for (let at = 1; at < change.length; at += 2) {
      if (change[at] !== key) continue;
      if (change[0] <= timeMs) return change[at + 1] ?? sent;
      first = change[at + 1] as Value;
    }
  }
  return sent ?? first;
}

/** By key, the attributes that a reading of this time gets. `wins` is false for one that only fills in. */
export function attributesAt(history: History, timeMs: number): Map<string, { value: Value; wins: boolean }> {
  const found = new Map<string, { value: Value; wins: boolean }>();
  for (const change of history) {
    const wins = change[0] <= timeMs;
    for (let at = 1; at < change.length; at += 2)
      if (wins || !found.has(change[at] as string))
        found.set(change[at] as string, { value: change[at + 1] as Value, wins });
  }
  for (const [key, { value }] of found) if (value === null) found.delete(key);
  return found;
}

/** Has a value hold from `fromMs`. It replaces the changes from then until now, and leaves those that are yet to come. */
export function withValue(timeline: Timeline, value: Value, fromMs: number, nowMs: number): Timeline {
  const steps: Step[] = [
    ...timeline.filter(([time]) => time < fromMs),
    [fromMs, value],
    ...timeline.filter(([time]) => time > Math.max(fromMs, nowMs)),
  ];
  return steps.filter(([, each], index) => each !== (steps[index - 1]?.[1] ?? null));
}

/** The least span outside which two timelines give every reading the same value. Null if they do at all times. */
export function differenceOf(left: Timeline, right: Timeline): TimeSpan | null {
  const edges = [...new Set([earliestMs, ...[...left, ...right].map(([time]) => time)])].sort((a, b) => a - b);
  const stateAt = (timeline: Timeline, timeMs: number) => {
    const step = timeline.findLast(([time]) => time <= timeMs);
    return step ? { value: step[1], wins: step[1] !== null } : { value: timeline[0]?.[1] ?? null, wins: false };
  };
  const differsAt = (timeMs: number) => {
    const [one, other] = [stateAt(left, timeMs), stateAt(right, timeMs)];
    return one.value !== other.value || one.wins !== other.wins;
  };
  const first = edges.findIndex(differsAt);
  return first < 0 ? null : { from: edges[first]!, to: edges[edges.findLastIndex(differsAt) + 1] ?? latestMs };
}
