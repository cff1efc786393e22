import { hullOf, spanHolding, type TimeSpan, within, without } from "../../../core/archive/spans.ts";
import type { Query } from "../../../core/folds/query-set.ts";
import type { Tally } from "../../../core/protocol/data/parcel.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { earliestMs, latestMs } from "../../../core/protocol/time.ts";
import { firstEndingAfter } from "../../../core/windows/bounds.ts";
import type { ArchiveGaps } from "./coverage.ts";
import { type RebuildQueueState, startsOverlapping } from "./rebuild-queue.ts";

/** What new SQL is to make of the stream's past, and the span of the readings so far that it will not cover. */
export function planBackfill(
  { backfill = "none", plan: { window } }: Query,
  closedThrough: number,
  tally: Tally,
  { unarchived, expiredBefore }: ArchiveGaps,
): { rebuild: RebuildQueueState; missed: Pick<Tally, "oldest" | "newest"> } {
  const { oldest, newest } = tally;
  if (backfill === "none") return { rebuild: { starts: [], dueAt: 0 }, missed: { oldest, newest } };

  const recent = Math.max(earliestMs, closedThrough - limits.backfillWindows * window.everyMs);
  const asked = typeof backfill === "number" ? backfill : { open: closedThrough, recent, all: earliestMs }[backfill];
  const from = Math.min(asked, closedThrough);
  const first = firstEndingAfter(window, from);
  const taken = spanHolding(tally);
  const all = taken ? [taken] : [];
  const gaps = [...within(all, { from: earliestMs, to: expiredBefore }), ...(unarchived ? [unarchived] : [])];
  // A closed window that the archive has only in part is left out, or it would hide an earlier version's full result.
  const closed = { from: Number.NEGATIVE_INFINITY, to: firstEndingAfter(window, closedThrough) };
  const starts = gaps
    .flatMap((gap) => within([startsOverlapping(window, gap)], closed))
    .reduce(
      without,
      within(
        all.map((span) => startsOverlapping(window, span)),
        { from: first, to: latestMs },
      ),
    );

  const left = hullOf(starts);
  const uncovered: TimeSpan | null = hullOf([...within(all, { from: earliestMs, to: first }), ...gaps]);
  return {
    rebuild: { starts, dueAt: 0, backfill: { from, all: left, left } },
    missed: uncovered ? { oldest: uncovered.from, newest: uncovered.to - 1 } : { oldest: latestMs, newest: earliestMs },
  };
}
