import {
  coarsened,
  hullOf,
  overlap,
  type Spans,
  spanHolding,
  type TimeSpan,
  union,
  within,
  without,
} from "../../../core/archive/spans.ts";
import type { PaneSet } from "../../../core/folds/query-set.ts";
import type { Tally } from "../../../core/protocol/data/parcel.ts";
import { earliestMs, never } from "../../../core/protocol/time.ts";
import { hasSeries } from "../../../core/series/forms.ts";
import { firstEndingAfter, wholePanes } from "../../../core/windows/bounds.ts";

const spansMax = 256;
const keepOldMs = 10 * 60_000;

/** Every span here is aligned to the set's panes. */
export interface CoverageState {
  /** The panes here do not hold the truth: they predate the set, were dropped, or have had readings deleted. */
  missing: Spans;
  /** The panes here were rebuilt when some of their readings had already expired. */
  partial: Spans;
  /** The panes here may count readings that were deleted or sent again, and a rebuild would lose others. */
  tainted: Spans;
  /** For an ad-hoc query that may see only live readings, the times of the earlier ones. */
  hidden: TimeSpan | null;
  /** For a named query that does not cover the past, the same. Its series begin after them. */
  uncovered?: TimeSpan;
  /** Old readings are coming in, so old panes are worth keeping until this time. */
  keepUntil: number;
}

/** The times of which the archive lacks readings. */
export interface ArchiveGaps {
  unarchived: TimeSpan | null;
  expiredBefore: number;
}

/** The first pane that can be in a window of the set which ends after this time. */
export function firstPaneNeededAfter({ plan: { window } }: PaneSet, timeMs: number): number {
  return firstEndingAfter({ ...window, everyMs: window.paneMs }, timeMs);
}

/**
 * For a set that is made now, when windows have closed through `closedThrough`; or for one that was stored by an earlier
 * release, which dropped the panes of windows that end by `finalThrough`.
 */
export function newCoverageState(
  set: PaneSet,
  { tally, finalThrough }: { tally: Tally; finalThrough: number },
  closedThrough: number,
): CoverageState {
  const taken = spanHolding(tally);
  const earlier = taken ? [wholePanes(set.plan.window, taken)] : [];
  const onlyEndingBy = (time: number) => within(earlier, { from: -never, to: firstPaneNeededAfter(set, time) });
  const hidden = set.kind === "live" && set.queries[0]!.operator === null ? taken : null;
  // A named query that does not cover the past still makes a closed window whole, if a later reading falls in it.
  const live = hidden ? [] : onlyEndingBy(closedThrough);
  const missing = { whole: earlier, live, layered: onlyEndingBy(finalThrough) }[set.kind];
  const uncovered = set.kind === "live" && !hidden && hasSeries(set.plan) && earlier[0];
  return { missing, partial: [], tainted: [], hidden, ...(uncovered && { uncovered }), keepUntil: 0 };
}

/** Says where one set's panes hold the truth, and where the archive can restore them. Panes are only a cache of it. */
export class Coverage {
  readonly #set: PaneSet;
  readonly #state: CoverageState;
  readonly #gaps: ArchiveGaps;
  readonly #keepMs: number;

  /** Updates `state` in place. `keepMs` is how long the panes of a closed window are kept. */
  constructor(set: PaneSet, state: CoverageState, gaps: ArchiveGaps, keepMs: number) {
    this.#set = set;
    this.#keepMs = keepMs;
    this.#state = state;
    this.#gaps = gaps;
  }

  missingIn(span: TimeSpan): Spans {
    return within(this.#state.missing, span);
  }

  /** Whether a result for this span would be wrong, if it were built from the panes as they are. */
  isInexact(span: TimeSpan): boolean {
    const { missing, tainted } = this.#state;
    return missing.some((each) => overlap(each, span)) || tainted.some((each) => overlap(each, span));
  }

  /** Whether the archive lacked some of this span's readings when its panes were built. */
  isPartial(span: TimeSpan): boolean {
    const { unarchived } = this.#gaps;
    return (
      (unarchived !== null && overlap(unarchived, span)) || this.#state.partial.some((each) => overlap(each, span))
    );
  }

  /** The missing panes that must not be rebuilt for a closed window, which would get less than it had. */
  lostIn(span: TimeSpan): Spans {
    return this.#barred.flatMap((barred) => within(this.missingIn(span), barred));
  }

  /** The missing panes in which the archive may be searched for the neighbours of a series' readings. */
  searchableIn(span: TimeSpan): Spans {
    const { uncovered } = this.#state;
    return [...this.#barred, ...(uncovered ? [uncovered] : [])].reduce(without, this.missingIn(span));
  }

  get keepUntil(): number {
    return this.#state.keepUntil;
  }

  /** An old reading has come, and more are likely to. */
  keepOldPanes(now: number): void {
    this.#state.keepUntil = now + Math.min(keepOldMs, this.#keepMs);
  }

  /** Returns the panes that are affected. */
  readingsDeleted(spans: Spans): Spans {
    const state = this.#state;
    const panes = union(
      [],
      spans.map((span) => wholePanes(this.#set.plan.window, span)),
    );
    const barred = this.#barred;
    state.tainted = coarsened(
      union(
        state.tainted,
        barred.flatMap((each) => within(panes, each)),
      ),
      spansMax,
    );
    // One span for all of them keeps `missing` short. The caller waits for every window in it.
    const hull = hullOf(panes);
    const changed = state.missing.length + panes.length > spansMax && hull ? [hull] : panes;
    state.missing = union(state.missing, barred.reduce(without, changed));
    return changed;
  }

  /** Readings have come for these times. Where the archive had let theirs expire, nobody can tell if they are repeats. */
  readingsCame(span: TimeSpan): void {
    const state = this.#state;
    const unchecked = within([span], { from: -never, to: this.#gaps.expiredBefore });
    state.tainted = coarsened(
      union(
        state.tainted,
        unchecked.map((each) => wholePanes(this.#set.plan.window, each)),
      ),
      spansMax,
    );
  }

  /** `span` holds the panes that were dropped, and `unneeded` is the span around it that no window is waiting for. */
  dropped(span: TimeSpan, unneeded: TimeSpan): void {
    const state = this.#state;
    const hull = hullOf([span, ...this.missingIn(unneeded)])!;
    state.missing = union(state.missing, [wholePanes(this.#set.plan.window, hull)]);
    state.partial = without(state.partial, span);
    state.tainted = without(state.tainted, span);
  }

  rebuilt(span: TimeSpan): void {
    const state = this.#state;
    state.missing = without(state.missing, span);
    state.partial = union(state.partial, within([span], this.#expired));
  }

  get #expired(): TimeSpan {
    const { expiredBefore } = this.#gaps;
    const { window } = this.#set.plan;
    return expiredBefore > earliestMs
      ? wholePanes(window, { from: earliestMs, to: expiredBefore })
      : { from: 0, to: 0 };
  }

  /** Where the panes have held more than a scan would give them, or where a scan would show what the query may not see. */
  get #barred(): Spans {
    const { kind } = this.#set;
    const { window } = this.#set.plan;
    const spans = [kind === "layered" ? this.#gaps.unarchived : null, this.#state.hidden];
    return union(
      [this.#expired],
      spans.flatMap((span) => (span ? [wholePanes(window, span)] : [])),
    );
  }
}
