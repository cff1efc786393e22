import { hullOf, type TimeSpan } from "../../../core/archive/spans.ts";
import type { WindowEvaluator } from "../../../core/planner/execute/window-evaluator.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { OutputStatus } from "../../../core/protocol/messages/operators.ts";
import type { Backfill } from "../../../core/protocol/metadata/directory.ts";
import { earliestMs } from "../../../core/protocol/time.ts";
import { firstEndingAfter, startAfter } from "../../../core/windows/bounds.ts";

/** A result reaches its readers within about this long of being due. */
const slackMs = 2000;

/** Which windows an operator answers for. It is decided once, when every input has first sent its status. */
export interface Coverage {
  /** Input windows that start before this time never count. */
  firstInput: number;
  /** Nor are its own windows that start before this time ever published. */
  firstWindow: number;
  /** Its own windows from this start on are made from what the inputs had already stored. */
  backfillFrom: number;
  /** Holds the starts of the stored input windows that the backfill leaves out. */
  leftOut: TimeSpan | null;
  /** As in `OutputStatus`. It also rises when an input gets new SQL. */
  pastThrough: number;
}

/** Holds the starts of the windows that the inputs have stored. An earlier release did not say. */
export function storedStartsOf(statuses: readonly (OutputStatus | null)[]): TimeSpan | null {
  const spanOf = ({ stored, since }: OutputStatus) => (stored === undefined ? { from: earliestMs, to: since } : stored);
  const hull = hullOf(statuses.map((status) => status && spanOf(status)));
  return hull && hull.from < hull.to ? hull : null;
}

/**
 * `keptFrom` is the first input window that the buffer must hold. A join backfills nothing, since its readers ask it for
 * what they need, but it follows a change of any age.
 */
export function decideCoverage(
  evaluator: WindowEvaluator,
  statuses: readonly OutputStatus[],
  backfill: Backfill | "join",
  now: number,
): { coverage: Coverage; keptFrom: number } {
  const { window, inputWindow } = evaluator;
  const stored = storedStartsOf(statuses);
  const storedBefore = (time: number) =>
    stored && stored.from < time ? { from: stored.from, to: Math.min(time, stored.to) } : null;
  const completeThrough = (timeOf: (status: OutputStatus) => number) =>
    evaluator.completeThrough(Math.min(...statuses.map(timeOf)));

  if (backfill === "none") {
    const first = firstEndingAfter(inputWindow, Math.max(...statuses.map(({ since }) => since)));
    const pastThrough = completeThrough((status) => status.pastThrough ?? earliestMs);
    const firsts = { firstInput: first, firstWindow: firstEndingAfter(window, first), backfillFrom: first };
    return { coverage: { ...firsts, leftOut: storedBefore(first), pastThrough }, keptFrom: first };
  }
  const pastThrough = completeThrough((status) => closedThroughOf(status, now));
  const firstOpen = firstEndingAfter(window, pastThrough);
  const beginning = firstEndingAfter(window, earliestMs);
  const named = { open: firstOpen, join: firstOpen, all: beginning };
  const asked =
    typeof backfill === "number"
      ? firstEndingAfter(window, backfill)
      : backfill === "recent"
        ? startAfter(window, firstOpen, -limits.backfillWindows)
        : named[backfill];
  const backfillFrom = Math.max(beginning, Math.min(firstOpen, asked));
  const first = backfill === "open" ? firstOpen : beginning;
  const leftOut = backfill === "join" ? null : storedBefore(backfillFrom);
  return {
    coverage: { firstInput: first, firstWindow: first, backfillFrom, leftOut, pastThrough },
    keptFrom: firstOpen,
  };
}

/** An idle input reports no progress unless it is asked, so on the wall clock the time of day counts too. */
function closedThroughOf({ through, pastThrough = earliestMs, waitMs, backtests }: OutputStatus, now: number): number {
  const byClock = waitMs === undefined || backtests.length > 0 ? earliestMs : now - waitMs - slackMs;
  return Math.max(through, pastThrough, byClock);
}
