import type { RevisionLog } from "../../../cluster/revision-log.ts";
import type { TimeSpan } from "../../../core/archive/spans.ts";
import type { Query } from "../../../core/folds/query-set.ts";
import { never } from "../../../core/protocol/time.ts";
import { maxGapOf } from "../../../core/series/forms.ts";
import { firstStartFrom, spanOfPane, startAfter, startBefore } from "../../../core/windows/bounds.ts";
import type { WindowClosing } from "../../../core/windows/closing.ts";
import { Throttle } from "../budgets/throttle.ts";
import type { PaneChanges } from "../windows/pane-changes.ts";
import type { BuiltResult, ResultBuilder } from "../windows/result-builder.ts";
import type { TurnContext } from "../windows/turn-context.ts";
import { nextWork, type RebuildWork } from "./next-work.ts";
import { type RebuildQueue, timesOf } from "./rebuild-queue.ts";

/** The steps of finding the next window, and of delivering each character of its result among many others. */
const stepsPer = { search: 3000, character: 8 } as const;
/** A rebuild may go this many times as fast as revisions, since it comes to an end. */
const rateFactor = 2;
/** A scan readies many windows at once. They go out in short turns with rests between, so that writes get in. */
const burstMs = 8;

/** The query's `WindowCloser`, as its rebuilds see it. */
export interface RebuildTarget {
  readonly query: Query;
  readonly builder: ResultBuilder;
  readonly closing: WindowClosing;
  readonly revisionLog: RevisionLog;
  /** Whether the query's operator has so many results still to take that no more should be made for now. */
  readonly backlogged: boolean;
  /** Any result for a window that starts before this is an earlier version's. */
  readonly ownFrom: number;
  unsaved: boolean;
  revise(start: number, turn: TurnContext, stepsMax: number): BuiltResult;
  abandon(start: number, turn: TurnContext): void;
  /** Tells subscribers that revisions were given up. */
  reportAbandoned(): void;
  readonly changes: Pick<PaneChanges, "openPanesRebuilt">;
}

/** Works through one query's `RebuildQueue`, newest first: asks for scans, and publishes the windows that they restore. */
export class WindowRebuilds {
  readonly #queue: RebuildQueue;
  readonly #target: RebuildTarget;
  readonly #throttle = new Throttle(burstMs);

  constructor(queue: RebuildQueue, target: RebuildTarget) {
    this.#queue = queue;
    this.#target = target;
  }

  /** The scan that the query is waiting for, if any. */
  wantedScan(turn: TurnContext): { span: TimeSpan; open: boolean; dueAt: number; backfills: boolean } | undefined {
    const work = this.#next(turn);
    if (work?.kind !== "scan") return undefined;
    const { span, open } = work;
    const backfills = this.#queue.isBackfilling(span.from);
    return { span, open, dueAt: open ? 0 : this.#queue.dueAt, backfills };
  }

  /** When `publishNext` will have something to do, if no scan ends first. */
  dueAt(turn: TurnContext): number {
    const work = this.#next(turn);
    if (!work || work.kind === "scan") return never;
    if (!work.open && (this.#target.backlogged || turn.seriesOf(this.#target.query)?.neighbours.wanted)) return never;
    return work.open || turn.clock === "manual" ? 0 : Math.max(this.#queue.dueAt, this.#throttle.freeAt);
  }

  /** Takes the open windows that have all their panes out of the queue. They are closed like any other. */
  releaseOpen(turn: TurnContext): void {
    for (let work = this.#next(turn); work?.kind === "ready" && work.open; work = this.#next(turn)) {
      this.#remove(work.starts);
      this.#target.changes.openPanesRebuilt(timesOf(this.#target.query.plan.window, work.starts), turn);
    }
  }

  /** Deals with the newest closed window that needs no scan. Returns the steps taken, or 0 if nothing was due. */
  publishNext(turn: TurnContext, stepsMax: number): number {
    this.releaseOpen(turn);
    if (this.dueAt(turn) > turn.now) return 0;
    const target = this.#target;
    const { window } = target.query.plan;
    const { kind, starts } = this.#next(turn) as Exclude<RebuildWork, { kind: "scan" }>;
    const start = this.#lastWithReadings(starts, turn);
    let steps: number = stepsPer.search;
    this.#remove({ from: start === undefined ? starts.from : startAfter(window, start), to: starts.to });
    if (start === undefined || this.#isHeld(start, turn)) return steps;

    const own = { from: start, to: startAfter(window, start) };
    if (kind === "ready") {
      const built = target.revise(start, turn, stepsMax);
      steps += built.steps + stepsPer.character * (built.result?.json.length ?? 0);
      if (built.result) this.#remove(own);
    } else {
      // A window that new SQL has yet to make keeps the result of the earlier SQL.
      if (start >= target.ownFrom && !this.#queue.isBackfilling(start)) {
        target.abandon(start, turn);
        target.reportAbandoned();
      }
      this.#remove(own);
    }
    this.#throttle.spend(turn.now, steps, rateFactor * turn.budgets.optionalRateOf(target.query, turn.querySet));
    return steps;
  }

  #next(turn: TurnContext): RebuildWork | undefined {
    const { query, builder, closing } = this.#target;
    if (this.#queue.starts.length === 0 || builder.stopped) return undefined;
    return nextWork(this.#queue.starts, {
      window: query.plan.window,
      firstOpen: closing.firstOpen,
      coverage: turn.coverageOf(query),
      isHeld: (start) => this.#isHeld(start, turn),
    });
  }

  /** On a manual clock a leaf that is away may hold readings of any time, and nothing is held for it. */
  #isHeld(start: number, turn: TurnContext): boolean {
    return turn.clock === "wall" && turn.lacksReadings(start, this.#target.closing.endOf(start));
  }

  /** The last of these windows that has readings or may have held values, or had some in its last result. */
  #lastWithReadings(starts: TimeSpan, turn: TurnContext): number | undefined {
    const { query, builder, revisionLog } = this.#target;
    const { window } = query.plan;
    const times = timesOf(window, starts);
    const pane = builder.paneIn(turn, times.from, times.to, true);
    const filledTo = Math.max(
      pane === undefined ? -never : spanOfPane(window, pane).to + maxGapOf(query.plan),
      builder.heldUntil(turn, starts.from),
    );
    const filled =
      filledTo > starts.from ? startBefore(window, Math.min(firstStartFrom(window, filledTo), starts.to)) : undefined;
    const later = { from: filled === undefined ? starts.from : startAfter(window, filled), to: starts.to };
    return (later.from < later.to ? revisionLog.lastWithReadings(later, window) : undefined) ?? filled;
  }

  #remove(starts: TimeSpan): void {
    this.#queue.remove(starts);
    this.#target.unsaved = true;
  }
}
