import {
  coarsened,
  holdsTime,
  hullOf,
  type Spans,
  type TimeSpan,
  union,
  within,
  without,
} from "../../../core/archive/spans.ts";
import type { Progress } from "../../../core/protocol/messages/operators.ts";
import {
  endOfWindow,
  firstEndingAfter,
  firstStartFrom,
  lastStartBy,
  startBefore,
  type Windowing,
} from "../../../core/windows/bounds.ts";

/** Past these, neighbouring spans are merged, and the windows between them are revised, or said to be waiting, too. */
const spansMax = { kept: 256, reported: 16 } as const;
/** Old readings wait for more of their kind: for a quarter of the time for which they have kept coming. */
const waitMs = { least: 1000, most: 30_000, quiet: 60_000 } as const;

export interface RebuildQueueState {
  /** The starts of the waiting windows. */
  starts: Spans;
  dueAt: number;
  /** Windows that end by `from` are not covered. `left` holds the starts that are still waiting, out of `all`. */
  backfill?: { from: number; all: TimeSpan | null; left: TimeSpan | null };
  /** The starts of the windows that keep an earlier version's results, which were made from more than the archive has. */
  inherited?: Spans;
}

/** The starts of the windows that overlap a span of time. */
export function startsOverlapping(window: Windowing, { from, to }: TimeSpan): TimeSpan {
  return { from: firstEndingAfter(window, from), to: firstStartFrom(window, to) };
}

/** The time that the windows with these starts cover. */
export function timesOf(window: Windowing, { from, to }: TimeSpan): TimeSpan {
  return { from, to: endOfWindow(window, startBefore(window, to)) };
}

/**
 * One query's windows that must be made, or made again, once their panes hold the truth. They are kept as spans, since
 * a backfill or a deletion may concern years of them.
 */
export class RebuildQueue {
  readonly #window: Windowing;
  readonly #state: RebuildQueueState;
  #oldReadings = { since: 0, last: Number.NEGATIVE_INFINITY };

  /** Updates `state` in place. */
  constructor(window: Windowing, state: RebuildQueueState) {
    this.#window = window;
    this.#state = state;
  }

  get starts(): Spans {
    return this.#state.starts;
  }

  get dueAt(): number {
    return this.#state.dueAt;
  }

  /** The panes that the waiting windows need. */
  get times(): Spans {
    return union(
      [],
      this.starts.map((starts) => timesOf(this.#window, starts)),
    );
  }

  /** `inDoubt` holds further times whose windows may yet have to be made again. */
  progressWith(inDoubt: Spans): Pick<Progress, "rebuilding" | "backfill"> {
    const { backfill } = this.#state;
    const times = union(this.times, inDoubt);
    const rebuilding = times.length > 0 && { rebuilding: coarsened(times, spansMax.reported) };
    if (!backfill) return { ...rebuilding };
    const { from, all, left } = backfill;
    const progress = left ? Math.floor(100 * (1 - (left.to - left.from) / (all!.to - all!.from))) / 100 : 1;
    return { ...rebuilding, backfill: { from, progress, done: !left } };
  }

  isBackfilling(start: number): boolean {
    const left = this.#state.backfill?.left;
    return !!left && left.from <= start && start < left.to;
  }

  isInherited(start: number): boolean {
    return holdsTime(this.#state.inherited ?? [], start);
  }

  add(starts: readonly TimeSpan[]): void {
    const spans = starts.map(({ from, to }) => ({
      from: lastStartBy(this.#window, from),
      to: firstStartFrom(this.#window, to),
    }));
    const all = coarsened(union(this.starts, spans), spansMax.kept);
    this.#state.starts = (this.#state.inherited ?? []).reduce(without, all);
  }

  /** As `add`, for windows that have had old readings. If nothing else is waiting, they wait for more. */
  addAfterWait(starts: readonly TimeSpan[], now: number): void {
    const since = now - this.#oldReadings.last > waitMs.quiet ? now : this.#oldReadings.since;
    this.#oldReadings = { since, last: now };
    if (this.starts.length === 0)
      this.#state.dueAt = now + Math.max(waitMs.least, Math.min(waitMs.most, (now - since) / 4));
    this.add(starts);
  }

  hurry(): void {
    this.#state.dueAt = 0;
  }

  remove(starts: TimeSpan): void {
    const state = this.#state;
    state.starts = without(state.starts, starts);
    if (state.backfill?.left) state.backfill.left = hullOf(within(state.starts, state.backfill.left));
  }
}
