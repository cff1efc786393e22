import { newRevisionLogState, type RevisionLogState } from "../../../cluster/revision-log.ts";
import { union, without } from "../../../core/archive/spans.ts";
import type { Query } from "../../../core/folds/query-set.ts";
import type { Tally } from "../../../core/protocol/data/parcel.ts";
import type { RecentMoves } from "../../../core/series/moves.ts";
import { firstEndingAfter } from "../../../core/windows/bounds.ts";
import type { ClosingState } from "../../../core/windows/closing.ts";
import { planBackfill, startsLacking } from "../rebuild/backfill.ts";
import type { ArchiveGaps } from "../rebuild/coverage.ts";
import { type RebuildQueueState, startsOverlapping } from "../rebuild/rebuild-queue.ts";

/** What a `WindowCloser` stores. A change of `closedThrough` alone is not worth a write, and goes with the next. */
export interface CloserState extends ClosingState {
  id: string;
  since: number;
  /** Empty windows that end after this time are published. Null until a manual clock's first reading. */
  emptyFrom: number | null;
  /** The span of the readings that the stream had taken before the query existed, and that it does not cover. */
  missed: { oldest: number; newest: number };
  /** Starts of closed windows last published as incomplete. */
  incomplete: number[];
  /** Starts of the open windows that have changed since they were last published. */
  changed: number[];
  /** For a stopped query, the start of the window whose result records the stop in the history. */
  stoppedIn?: number;
  /** The revision log's state. */
  editions: RevisionLogState;
  /** This and the rest are absent in an earlier release's state. */
  rebuild?: RebuildQueueState;
  /** What the operator was last told of the rebuilds, as JSON. */
  reported?: string;
  /** When a window was last published from the rebuild queue. */
  rebuiltAt?: number;
  /** After an edit, this version has published no window that starts before this. */
  ownFrom?: number;
  /** How its counters have moved in its closed windows. */
  recentMoves?: RecentMoves;
}

/**
 * `tally` is the stream's so far. The revision log and the first reading's time carry over from `earlierVersion`, and so
 * do the windows that it had yet to revise.
 */
export function newCloserState(
  query: Query,
  { closedThrough, emptyFrom }: Pick<CloserState, "closedThrough" | "emptyFrom">,
  { tally, gaps }: { tally: Tally; gaps: ArchiveGaps },
  earlierVersion: CloserState | undefined,
): CloserState {
  const { id, since, revisionsUsed, plan } = query;
  const { rebuild, missed } = planBackfill(query, closedThrough, tally, gaps);
  const { starts = [], backfill } = earlierVersion?.rebuild ?? {};
  const owed = backfill?.left ? without(starts, backfill.left) : starts;
  const waiting = union(
    rebuild.starts,
    owed.map((span) => startsOverlapping(plan.window, span)),
  );
  rebuild.inherited = earlierVersion ? startsLacking(plan.window, closedThrough, tally, gaps) : [];
  rebuild.starts = rebuild.inherited.reduce(without, waiting);
  return {
    id,
    since,
    closedThrough,
    emptyFrom: emptyFrom ?? earlierVersion?.emptyFrom ?? null,
    missed,
    revise: [],
    incomplete: [],
    changed: [],
    editions: earlierVersion?.editions ?? newRevisionLogState(revisionsUsed),
    rebuild,
    ...(earlierVersion && { ownFrom: firstEndingAfter(plan.window, closedThrough) }),
  };
}
