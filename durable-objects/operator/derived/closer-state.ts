import type { Spans, TimeSpan } from "../../../core/archive/spans.ts";
import { earliestMs } from "../../../core/protocol/time.ts";
import type { ClosingState } from "../../../core/windows/closing.ts";
import { type BacklogState, newBacklogState } from "./backlog.ts";
import type { Coverage } from "./coverage.ts";
import type { LagState } from "./lagged-rows.ts";

export interface DerivedCloserState extends ClosingState, BacklogState {
  /** Why the query was stopped, if one of its results took too much work. */
  stopped?: string;
  /** Null until every input has sent its status. */
  coverage: Coverage | null;
  /** The buffer holds no input window that starts before this time. The windows made of those can only be rebuilt. */
  keptFrom: number;
  /** At or before the arrival of the first buffered input window. Null if none is buffered. */
  heldSince: number | null;
  /** Empty windows have been wanted since the last window closed, so the next is published even without input. */
  unbroken: boolean;
  /** The window that the earlier SQL would have closed next. If the new SQL skips it, subscribers get a gap. */
  owed: { start: number; end: number } | null;
  /** The starts of the input windows that the buffer should hold, but that the inputs no longer had. */
  lost: Spans;
  /** The time of the results that it needed, and that were in missing or damaged files of its inputs. */
  damaged: TimeSpan | null;
  /** The inputs' versions, and the time that they miss, as last acted on. */
  seen: { versions: string; missed: TimeSpan | null } | null;
  /** The inputs' `rebuilding`. A span is kept after they drop it, until the revisions that it caused are published. */
  inherited: Spans;
  /** The starts that the backfill began with. */
  backfillStarts: TimeSpan | null;
  /** Its own backfill and those of its inputs are done, and their results published. */
  backfilled: boolean;
  /** Only for a query with LAG. */
  lag?: LagState;
}

export const newDerivedCloserState = (): DerivedCloserState => ({
  closedThrough: earliestMs,
  revise: [],
  coverage: null,
  keptFrom: earliestMs,
  heldSince: null,
  unbroken: false,
  owed: null,
  lost: [],
  damaged: null,
  seen: null,
  ...newBacklogState(),
  inherited: [],
  backfillStarts: null,
  backfilled: false,
});
