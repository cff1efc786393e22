import type { RevisionLog } from "../../../cluster/revision-log.ts";
import { type Spans, type TimeSpan, within } from "../../../core/archive/spans.ts";
import type { Query } from "../../../core/folds/query-set.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { Demand } from "../../../core/protocol/metadata/directory.ts";
import { earliestMs, never } from "../../../core/protocol/time.ts";
import type { Window } from "../../../core/sql/plan/plan.ts";
import {
  lastStartBy,
  paneStartAt,
  spanOfPane,
  startsHolding,
  startsOfPanes,
  wholePanes,
} from "../../../core/windows/bounds.ts";
import type { WindowClosing } from "../../../core/windows/closing.ts";
import type { Dispatcher } from "../delivery/dispatcher.ts";
import { type RebuildQueue, startsOverlapping } from "../rebuild/rebuild-queue.ts";
import type { CloserState } from "./closer-state.ts";
import type { OpenResults } from "./open-results.ts";
import type { TurnContext } from "./turn-context.ts";

/** The windows of a longer run of panes than this are revised through the rebuild queue, which holds them as a span. */
const panesRevisedMax = 64;

/** The query's `WindowCloser`, as its changes see it. */
interface ChangedQuery {
  readonly query: Query;
  readonly closing: WindowClosing;
  readonly revisionLog: RevisionLog;
  readonly stopped: string | undefined;
  unsaved: boolean;
}

/** Turns a change to a query's panes into work: an open result, a revision, or for an old window a rebuild. */
export class PaneChanges {
  readonly #closer: ChangedQuery;
  readonly #window: Window;
  readonly #state: CloserState;
  readonly #queue: RebuildQueue;
  readonly #open: OpenResults;
  readonly #dispatcher: Dispatcher;

  constructor(
    closer: ChangedQuery,
    state: CloserState,
    queue: RebuildQueue,
    open: OpenResults,
    dispatcher: Dispatcher,
  ) {
    this.#closer = closer;
    this.#window = closer.query.plan.window;
    this.#state = state;
    this.#queue = queue;
    this.#open = open;
    this.#dispatcher = dispatcher;
  }

  /** Has the closed windows that hold these panes revised, and marks the open ones as changed. */
  panesChanged(paneStarts: number[], turn: TurnContext): void {
    const window = this.#window;
    const old: TimeSpan[] = [];
    for (const start of paneStarts) {
      if (this.#isOld(start, turn)) old.push(startsOverlapping(window, spanOfPane(window, start)));
      else {
        this.#reviseHolding(start, turn);
        this.#openPaneChanged(start, turn);
      }
    }
    // A reading of any time may be the last before the current window.
    if (paneStarts.length > 0 && turn.seriesOf(this.#closer.query)) this.currentChanged(turn);
    if (old.length === 0) return;
    this.#queue.addAfterWait(old, turn.now);
    turn.coverageOf(this.#closer.query).keepOldPanes(turn.now);
    this.#closer.unsaved = true;
  }

  /** Has the closed windows revised that hold these times, whose series have changed outside them. */
  neighboursChanged(times: Spans, turn: TurnContext): void {
    const window = this.#window;
    for (const span of times) {
      const { from, to } = wholePanes(window, span);
      if (to - from <= panesRevisedMax * window.paneMs) this.panesChanged([...startsOfPanes(window, from, to)], turn);
      else this.#queue.addAfterWait([startsOverlapping(window, span)], turn.now);
    }
    this.#closer.unsaved = true;
  }

  /** Has the current window's open result made again. */
  currentChanged(turn: TurnContext): void {
    if (turn.present > earliestMs) this.#openPaneChanged(paneStartAt(this.#window, turn.present), turn);
  }

  /** For panes with readings that WHERE may have rejected. A revision brings an alert the news, unless it is old. */
  presenceChanged(paneStarts: number[], turn: TurnContext): void {
    for (const start of paneStarts) if (!this.#isOld(start, turn)) this.#reviseHolding(start, turn);
  }

  /** Has every window that holds any of these panes made again, once they are rebuilt. */
  rebuild(panes: Spans): void {
    if (panes.length === 0) return;
    this.#queue.add(panes.map((span) => startsOverlapping(this.#window, span)));
    this.#queue.hurry();
    this.#closer.unsaved = true;
  }

  /** Asks for the missing panes of the open windows, which a new clock may have reopened. */
  rebuildOpen(turn: TurnContext): void {
    const open = { from: this.#closer.closing.firstOpen, to: never };
    const missing = this.#closer.stopped ? [] : turn.coverageOf(this.#closer.query).missingIn(open);
    this.#queue.add(
      within(
        missing.map((span) => startsOverlapping(this.#window, span)),
        open,
      ),
    );
  }

  openPanesRebuilt({ from, to }: TimeSpan, turn: TurnContext): void {
    const set = turn.querySet.paneSets.get(this.#closer.query.paneSet)!;
    const present = from <= turn.present && turn.present < to ? [paneStartAt(this.#window, turn.present)] : [];
    for (const start of [...turn.panes.starts(set, from, to, { limit: limits.openResultsMax }), ...present])
      this.#openPaneChanged(start, turn);
    this.#open.isStale = true;
  }

  /** Whether a pane's last window is old. On a manual clock a revision waits for a seal, however old its window is. */
  #isOld(paneStart: number, turn: TurnContext): boolean {
    const end = this.#closer.closing.endOf(lastStartBy(this.#window, paneStart));
    return turn.clock === "wall" && end <= Math.min(turn.oldThrough(this.#closer.query), this.#state.closedThrough);
  }

  #reviseHolding(paneStart: number, turn: TurnContext): void {
    const window = this.#window;
    for (const start of startsHolding(window, paneStart)) {
      if (!this.#closer.closing.isClosed(start)) break;
      if (this.#closer.closing.revisions.has(start) || this.#queue.isInherited(start)) continue;
      const revisions = this.#closer.revisionLog.lastRevision(start) ?? 0;
      // A window's first result does not wait for more stragglers, unless one reading changes many windows.
      if (revisions > 0 || window.everyMs < window.lengthMs)
        this.#closer.closing.reviseAfterWait(start, turn.now, revisions);
      else this.#closer.closing.revisions.schedule(start, turn.now);
      this.#closer.unsaved = true;
    }
  }

  #openPaneChanged(paneStart: number, turn: TurnContext): void {
    const state = this.#state;
    if (turn.clock === "manual" && paneStart < (state.emptyFrom ?? never)) {
      state.emptyFrom = paneStart;
      this.#closer.unsaved = true;
    }
    this.#open.isStale = true;
    if (this.#dispatcher.demand(this.#closer.query) !== Demand.open) return;
    const changedCount = this.#open.changed.size;
    this.#open.paneChanged(paneStart, this.#closer.closing.firstOpen, turn.present);
    // An open result that is published in this same turn need not be stored as due.
    this.#closer.unsaved ||= this.#open.changed.size > changedCount && this.#open.dueAt(turn.epochMs) > turn.now;
  }
}
