import { hullOf, type Spans, spanHolding, type TimeSpan, union, within, without } from "../../../core/archive/spans.ts";
import type { Query } from "../../../core/folds/query-set.ts";
import type { Tally } from "../../../core/protocol/data/parcel.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { earliestMs, latestMs } from "../../../core/protocol/time.ts";
import { maxGapOf } from "../../../core/series/forms.ts";
import { firstEndingAfter, type Windowing } from "../../../core/windows/bounds.ts";
import type { ArchiveGaps } from "./coverage.ts";
import { type RebuildQueueState, startsOverlapping } from "./rebuild-queue.ts";

/** The times of the readings so far that the archive lacks. */
function timesLacking(tally: Tally, { unarchived, expiredBefore }: ArchiveGaps): Spans {
  const taken = spanHolding(tally);
  const expired = within(taken ? [taken] : [], { from: earliestMs, to: expiredBefore });
  return union(expired, unarchived ? [unarchived] : []);
}

/** The starts of the closed windows that the archive has only in part, or not at all. */
export function startsLacking(window: Windowing, closedThrough: number, tally: Tally, gaps: ArchiveGaps): Spans {
  const starts = timesLacking(tally, gaps).map((span) => startsOverlapping(window, span));
  return within(union([], starts), { from: Number.NEGATIVE_INFINITY, to: firstEndingAfter(window, closedThrough) });
}

/** What new SQL is to make of the stream's past, and the span of the readings so far that it will not cover. */
export function planBackfill(
  { backfill = "none", plan }: Query,
  closedThrough: number,
  tally: Tally,
  gaps: ArchiveGaps,
): { rebuild: RebuildQueueState; missed: Pick<Tally, "oldest" | "newest"> } {
  const { window } = plan;
  const { oldest, newest } = tally;
  if (backfill === "none") return { rebuild: { starts: [], dueAt: 0 }, missed: { oldest, newest } };

  const recent = Math.max(earliestMs, closedThrough - limits.backfillWindows * window.everyMs);
  const asked = typeof backfill === "number" ? backfill : { open: closedThrough, recent, all: earliestMs }[backfill];
  const from = Math.min(asked, closedThrough);
  const first = firstEndingAfter(window, from);
  const taken = spanHolding(tally);
  const all = taken ? [taken] : [];
  const wanted = within(
    all.map(({ from, to }) => startsOverlapping(window, { from, to: to + maxGapOf(plan) })),
    { from: first, to: latestMs },
  );
  const starts = startsLacking(window, closedThrough, tally, gaps).reduce(without, wanted);

  const left = hullOf(starts);
  const uncovered: TimeSpan | null = hullOf([
    ...within(all, { from: earliestMs, to: first }),
    ...timesLacking(tally, gaps),
  ]);
  return {
    rebuild: { starts, dueAt: 0, backfill: { from, all: left, left } },
    missed: uncovered ? { oldest: uncovered.from, newest: uncovered.to - 1 } : { oldest: latestMs, newest: earliestMs },
  };
}
