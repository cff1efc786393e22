import { digest } from "../protocol/hash.ts";
import type { AlertChange } from "../protocol/metadata/alerts.ts";
import { earliestMs, formatTime } from "../protocol/time.ts";
import { getColumn, type Row } from "../sql/plan/plan.ts";
import type { Delay } from "./delays.ts";
import type { Run } from "./timeline.ts";

/** A longer row is sent with the change that it makes, but is not stored for later messages. */
const keptRowCharactersMax = 4096;

/** What an alert remembers of one group. Windows are named by their ends. */
export interface GroupState {
  group: Row;
  /** `toldAt` is when it fired or was last repeated, by the wall clock. */
  firing?: { since: number; toldAt: number; row: Row | null } | undefined;
  /** What happened to it up to this time is ignored, because it was forgotten. */
  forgotten?: number | undefined;

  // The rest is for alerts on results.
  runs: Run[];
  /** Its newest window with readings. */
  newest: number;
  /** Up to this window, its absence and its provisional verdicts have been judged. */
  through: number;
  /** It has had a row. Until then it is known only from readings that were filtered out, and is not missed. */
  seen?: true | undefined;
  /** Of its last windows with readings. Absent if all were on time. */
  delays?: Delay[] | undefined;
  /** When windows before its newest last changed, and the newest of those that have changed lately. */
  backlog?: { changedAt: number; newest: number } | undefined;
  /** Since when it has had earlier true windows to tell of, which wait for the rest of their backlog. */
  untoldSince?: number | undefined;

  // What follows is worked out from the above, and summed up for each page.
  /** `when` holds, but not yet for long enough. */
  pending?: true | undefined;
  /** A window in which it has no row could change its state. */
  watched?: true | undefined;
  /** When it must be judged again, even if no result comes. */
  dueAt?: number | undefined;
}

/** A message about one group, before it is given its alert's name and its times are written out. */
export interface Change extends Omit<AlertChange, "type" | "alert" | "since" | "time"> {
  key: string;
  since: number;
  time: number;
}

/** Ignores the order of the group's columns, which new SQL may change. */
export function groupKeyOf(group: Row): string {
  return digest(JSON.stringify(Object.entries(group).sort(([left], [right]) => (left < right ? -1 : 1))));
}

export function newGroupState(group: Row): GroupState {
  return { group, runs: [], newest: earliestMs, through: earliestMs };
}

/** What is left of a group that has been forgotten. Nothing that happened to it up to `time` can bring it back. */
export function tombstoneOf(group: Row, time: number): GroupState {
  return { ...newGroupState(group), forgotten: time, through: time };
}

export function keptRow(row: Row | null | undefined): Row | undefined {
  return row && JSON.stringify(row).length <= keptRowCharactersMax ? row : undefined;
}

/** Makes a group fire, and returns the change. `now` is the wall clock's time. */
export function fire(
  state: GroupState,
  { since, time, row }: Pick<Change, "since" | "time" | "row">,
  now: number,
): Change {
  state.firing = { since, toldAt: now, row: keptRow(row) ?? null };
  return { key: groupKeyOf(state.group), state: "firing", group: state.group, row, since, time };
}

/** Resolves a group that is firing, and returns the change. */
export function resolve(state: GroupState, { time, row }: Pick<Change, "time" | "row">): Change {
  const { since } = state.firing!;
  state.firing = undefined;
  return { key: groupKeyOf(state.group), state: "resolved", group: state.group, row, since, time };
}

export function messageOf(alert: string, { key: _, state, group, row, since, time, ...marks }: Change): AlertChange {
  return { type: "alert", alert, state, group, row, since: formatTime(since), time: formatTime(time), ...marks };
}

/**
 * A group's values in some columns, for matching what a user has named. `7` is the same as `"7"`, as it is in a flag.
 */
export function valuesOf(group: Row, columns: readonly string[]): string {
  return JSON.stringify(columns.map((name) => String(getColumn(group, name))));
}
