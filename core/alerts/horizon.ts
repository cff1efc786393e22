import { cutShort } from "../folds/presence.ts";
import { limits } from "../protocol/limits.ts";
import type { OutputStatus, WindowRows } from "../protocol/messages/operators.ts";
import { never } from "../protocol/time.ts";
import type { Row } from "../sql/plan/plan.ts";
import type { Windowing } from "../windows/bounds.ts";
import type { Ends } from "./timeline.ts";
import { endAfter, endBefore, endBy } from "./window-ends.ts";

/** The lists below keep only this many of their newest entries. */
const entriesMax = 64;
/** Windows that come this close together share one entry of `incomplete`, and so the deadline of the first. */
const sharedDeadlineMs = 15_000;

/**
 * What an alert knows of its query's windows, whatever the group. Windows are named by their ends. A horizon is never
 * changed, so each window of a batch can be judged under the one that held when it came.
 */
export interface Horizon {
  /** These five are as in the query's status. `era` is null until the first has come. */
  era: number | null;
  version: number;
  window: Windowing;
  waitMs: number;
  blank: Row[];
  /** The streams with manual clocks that the query reads. Empty on the wall clock. */
  clocks: string;
  /** Windows up to this one tell nobody: they ended before the alert or its condition was made. */
  from: number;
  /** The newest window that has closed. Null until one has come. */
  closed: number | null;
  /** The windows whose last result may lack readings, and until when their revisions are waited for. */
  incomplete: (Ends & { until: number })[];
  /** The windows in which a group's absence means nothing, since the result was cut short or never came. */
  unseen: Ends[];
  /** The windows that were revised last, so that an earlier revision is ignored if it is sent again. */
  revised: { end: number; revision: number }[];
  /** Names the last backfill that finished. Later results for its windows are stragglers' doing. */
  backfilled?: string | undefined;
  rebuilding: boolean;
  /** These describe the last result: it had no room for all groups, its query was stopped, or no row had a verdict. */
  overflow: boolean;
  stopped: boolean;
  nulls: boolean;
}

export function newHorizon({ version, window }: Pick<Horizon, "version" | "window">, from: number): Horizon {
  const lists = { blank: [], incomplete: [], unseen: [], revised: [] };
  const flags = { rebuilding: false, overflow: false, stopped: false, nulls: false };
  return { era: null, version, window, waitMs: 0, clocks: "", from, closed: null, ...lists, ...flags };
}

export const includes = (spans: readonly Ends[], end: number) => spans.some(({ from, to }) => from <= end && end <= to);

/** The incomplete windows whose revisions are still waited for, oldest first. */
export function awaited({ incomplete }: Horizon, now: number): Horizon["incomplete"] {
  return incomplete.filter(({ until }) => until > now);
}

export const lacksRows = ({ flags }: WindowRows) => flags.includes("overflow") || flags.includes("truncated");

/** Whether a group may have had readings, though the result says nothing of it. */
export const lacksGroups = (result: WindowRows) => lacksRows(result) || (result.presence?.includes(cutShort) ?? false);

/** Whether a result's rows are judged. Those of a window that the query covers only in part would be too low. */
export const isJudged = ({ flags }: WindowRows) => !flags.includes("stopped") && !flags.includes("started_midway");

const clocksOf = ({ backtests }: OutputStatus) => backtests.toSorted().join();

const backfillOf = ({ version, pastThrough }: OutputStatus) => `${version}/${pastThrough}`;

/** Whether the query's time starts over, as it does for a backtest. New SQL on other clocks may begin earlier, too. */
export function startsOver({ era, version, clocks }: Horizon, status: OutputStatus): boolean {
  return era !== null && (status.era !== era || (status.version > version && clocksOf(status) !== clocks));
}

/** Takes in a status, before the results that came with it. */
export function beforeResults(known: Horizon, status: OutputStatus): Horizon {
  const { era, version, window, waitMs = known.waitMs, since } = status;
  const clocks = clocksOf(status);
  const from = known.era === null && clocks === "" ? Math.max(known.from, since) : since;
  const horizon = known.era === null || startsOver(known, status) ? newHorizon(status, from) : known;
  const current = version === horizon.version && { window, clocks, blank: status.blank.map(([row]) => row!) };
  // The query drops the results that have waited too long for this alert.
  return { ...withUnseenGap(horizon, since), ...current, era, waitMs };
}

/** False for an open window, an outdated result, and one that is part of a backfill. */
export function isNews(horizon: Horizon, { end, version, revision, past }: WindowRows, status: OutputStatus): boolean {
  const backfills = past && horizon.backfilled !== backfillOf({ ...status, version });
  const outdated =
    version < horizon.version || horizon.revised.some((last) => last.end === end && last.revision > revision);
  return revision > 0 && !backfills && !outdated;
}

export function afterResult(before: Horizon, result: WindowRows, status: OutputStatus, now: number): Horizon {
  const { end, version, revision, empty, flags } = result;
  const stopped = flags.includes("stopped");
  const isFirst = end > (before.closed ?? -never);
  let horizon = before.stopped || version > before.version ? withUnseenGap(before, end - 1) : before;
  if (version > before.version) horizon = beforeResults({ ...horizon, version }, status);

  const { window } = horizon;
  const others = horizon.revised.filter((last) => last.end !== end);
  const isWhole = isJudged(result) && !lacksGroups(result);
  return {
    ...horizon,
    ...(isFirst && { stopped, closed: stopped ? horizon.closed : end }),
    ...((!empty || result.presence?.length) && { overflow: lacksGroups(result) || (horizon.overflow && !isFirst) }),
    ...(revision > 1 && { revised: [...others, { end, revision }].slice(-entriesMax) }),
    incomplete:
      result.complete || !isJudged(result)
        ? withoutEnd(horizon.incomplete, end, window)
        : withIncomplete(horizon, end, now),
    unseen: isWhole || stopped ? withoutEnd(horizon.unseen, end, window) : withUnseen(horizon, { from: end, to: end }),
  };
}

/** Takes in a status, after the results that came with it. It closes the empty windows that were too many to send. */
export function afterResults(horizon: Horizon, status: OutputStatus): Horizon {
  const { version, through, rebuilding = [], backfill } = status;
  const { closed } = horizon;
  const next = { ...horizon, rebuilding: rebuilding.length > 0 };
  if (backfill?.done ?? true) next.backfilled = backfillOf(status);
  if (version !== horizon.version || closed === null || horizon.stopped) return next;
  const unbuilt = rebuilding.find(({ to }) => to > closed)?.from ?? never;
  return { ...next, closed: Math.max(closed, endBy(horizon.window, Math.min(through, unbuilt))) };
}

/** Notes that the windows after `closed`, up to `time`, will never come. */
function withUnseenGap(horizon: Horizon, time: number): Horizon {
  const { closed } = horizon;
  return closed === null || time <= closed
    ? horizon
    : { ...horizon, unseen: withUnseen(horizon, { from: closed + 1, to: time }) };
}

function withUnseen({ unseen, window }: Horizon, added: Ends): Ends[] {
  const touches = ({ from, to }: Ends) => from <= endAfter(window, added.to) && added.from <= endAfter(window, to);
  const touching = [added, ...unseen.filter(touches)];
  const merged = { from: Math.min(...touching.map(({ from }) => from)), to: Math.max(...touching.map(({ to }) => to)) };
  return newest([...unseen.filter((each) => !touches(each)), merged]);
}

/** A window that is incomplete already keeps its deadline. */
function withIncomplete({ incomplete, window }: Horizon, end: number, now: number): Horizon["incomplete"] {
  if (includes(incomplete, end)) return incomplete;
  const until = now + limits.alertWaitMsMax;
  const before = incomplete.find(
    (each) => each.to === endBefore(window, end) && until - each.until <= sharedDeadlineMs,
  );
  return newest([...incomplete.filter((each) => each !== before), { from: end, until, ...before, to: end }]);
}

function withoutEnd<Span extends Ends>(spans: Span[], end: number, window: Windowing): Span[] {
  if (!includes(spans, end)) return spans;
  const parts = spans.flatMap((span) => [
    { ...span, to: Math.min(span.to, endBefore(window, end)) },
    { ...span, from: Math.max(span.from, endAfter(window, end)) },
  ]);
  return newest(parts.filter(({ from, to }) => from <= to));
}

function newest<Span extends Ends>(spans: Span[]): Span[] {
  return spans.sort((left, right) => left.from - right.from).slice(-entriesMax);
}
