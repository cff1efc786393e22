import { RevisionLog } from "../../../cluster/revision-log.ts";
import { type TimeSpan, within } from "../../../core/archive/spans.ts";
import type { Query } from "../../../core/folds/query-set.ts";
import { type PublishedResult, unmadeRevision } from "../../../core/protocol/data/result.ts";
import { Demand } from "../../../core/protocol/metadata/directory.ts";
import { earliestMs, foreverMs, never } from "../../../core/protocol/time.ts";
import { addMoves, type Moves, totalMoves, withWindowMoves } from "../../../core/series/moves.ts";
import type { Window } from "../../../core/sql/plan/plan.ts";
import {
  closableCurrent,
  firstEndingAfter,
  lastEndingBy,
  spanOfWindow,
  startAfter,
} from "../../../core/windows/bounds.ts";
import { WindowClosing } from "../../../core/windows/closing.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { Throttle } from "../budgets/throttle.ts";
import type { Dispatcher } from "../delivery/dispatcher.ts";
import { RebuildQueue } from "../rebuild/rebuild-queue.ts";
import { type RebuildTarget, WindowRebuilds } from "../rebuild/window-rebuilds.ts";
import type { CloserState } from "./closer-state.ts";
import { OpenResults } from "./open-results.ts";
import { PaneChanges } from "./pane-changes.ts";
import { ProgressReporter } from "./progress-reporter.ts";
import { type BuiltResult, ResultBuilder } from "./result-builder.ts";
import type { TurnContext } from "./turn-context.ts";

/** The steps that a closed result costs elsewhere: it is replicated, put in a history and logged at gateways. */
const deliveryStepsOf = ({ json }: PublishedResult) => 50_000 + 8 * json.length;

const abandonedRevisions = "Some windows have had readings for which they will not be revised. Their history says so.";

/**
 * Closes and revises the windows of one query of a stream, by the rules of `WindowClosing`, and publishes its open
 * ones. `closeNext`, `publishOpen` and `reviseNext` each do one piece of work, of about `stepsMax` steps or one result
 * if that is more. A step is the budgets' unit of work. They return the steps taken, or 0 if nothing was due.
 */
export class WindowCloser implements RebuildTarget {
  readonly query: Query;
  /** Whether `state` has changed in a way that must be stored. `markSaved` clears it. */
  unsaved = false;
  /** The steps that it took to close the last window. */
  closingSteps = 0;
  readonly #state: CloserState;
  readonly #dispatcher: Dispatcher;
  readonly builder: ResultBuilder;
  readonly #open: OpenResults;
  readonly closing: WindowClosing;
  readonly revisionLog: RevisionLog;
  readonly rebuilds: WindowRebuilds;
  readonly progress: ProgressReporter;
  readonly changes: PaneChanges;
  readonly #queue: RebuildQueue;
  readonly #revisionThrottle = new Throttle();
  /** What the last closed result will cost to deliver. */
  #deliverySteps = 0;
  /** Tries in a row that ran out of steps. Each gets more, since other queries may evict the blocks built so far. */
  #failedTries = 0;

  constructor(query: Query, state: CloserState, records: Records, dispatcher: Dispatcher) {
    this.query = query;
    this.revisionLog = new RevisionLog(records, query.id, state.editions);
    this.#state = state;
    this.#dispatcher = dispatcher;
    this.builder = new ResultBuilder(query, state.missed);
    this.#open = new OpenResults(query, this.builder, state.changed);
    this.closing = new WindowClosing(query.plan.window, state);
    state.rebuild ??= { starts: [], dueAt: 0 };
    this.#queue = new RebuildQueue(query.plan.window, state.rebuild);
    this.changes = new PaneChanges(this, state, this.#queue, this.#open, dispatcher);
    this.rebuilds = new WindowRebuilds(this.#queue, this);
    this.progress = new ProgressReporter(this, state, this.#queue, dispatcher);
  }

  get state(): CloserState {
    return { ...this.#state, ...this.closing.revisions.state, changed: [...this.#open.changed] };
  }

  get stopped(): string | undefined {
    return this.builder.stopped;
  }

  get closedThrough(): number {
    return this.#state.closedThrough;
  }

  /** How its counters have moved, in its recent closed windows and the last open one that was built. */
  get moves(): Moves {
    return addMoves(totalMoves(this.#state.recentMoves ?? {}), this.#open.moves);
  }

  get backlogged(): boolean {
    return this.#dispatcher.isBacklogged(this.query);
  }

  get ownFrom(): number {
    return this.#state.ownFrom ?? -never;
  }

  get awaitsRebuild(): boolean {
    return this.#queue.starts.length > 0 && !this.stopped;
  }

  /** The panes of the windows that are open, or waiting to be revised or rebuilt. */
  get neededPanes(): TimeSpan[] {
    const { firstOpen, revisions } = this.closing;
    const revising = { from: revisions.earliestStart, to: this.closing.endOf(revisions.latestStart) };
    return [{ from: firstOpen, to: never }, revising, ...this.#queue.times];
  }

  /** The end of the next window that will be published. */
  nextEnd(turn: TurnContext): number {
    return this.closing.endOf(Math.min(this.#firstWithData(turn), this.#firstEmpty()));
  }

  /** When the next open result, revision or rebuilt window is due. */
  openOrRevisionDueAt(turn: TurnContext): number {
    return Math.min(
      this.#open.dueAt(turn.epochMs),
      this.#nextRevision(turn)?.dueAt ?? never,
      this.rebuilds.dueAt(turn),
    );
  }

  /** Stops the query. Its subscribers are told at once, and its history shows the window in which it stopped. */
  stop(reason: string, turn: TurnContext): void {
    if (this.#state.stoppedIn !== undefined) return;
    const current = Math.max(this.closing.firstOpen, firstEndingAfter(this.#window, turn.present));
    this.#state.stoppedIn = Math.min(current, this.#firstWithData(turn));
    this.#state.incomplete = [];
    this.builder.stopped = reason;
    this.abandonRevisions(turn);
    this.#open.changed.clear();
    if (this.#dispatcher.demand(this.query) === Demand.open) this.#open.changed.add(current);
    this.unsaved = true;
  }

  /** Gives up the scheduled revisions, and marks their windows as incomplete in the query's history. */
  abandonRevisions(turn: TurnContext): void {
    const starts = this.query.operator === null ? [] : this.closing.revisions.state.revise;
    for (const start of starts) this.abandon(start, turn);
    if (starts.length > 0) this.reportAbandoned();
    this.closing.revisions.dropBefore(never);
  }

  reportAbandoned(): void {
    this.#dispatcher.sendGap(this.query, abandonedRevisions);
  }

  closeNext(turn: TurnContext, stepsMax: number): number {
    this.rebuilds.releaseOpen(turn);
    // A backtest's windows wait for their past, so that they close whole and in order.
    const searches = turn.seriesOf(this.query)?.neighbours.wanted;
    if (this.#waitsForScans(turn) && (searches || this.rebuilds.wantedScan(turn)?.open)) return 0;
    const firstEmpty = this.#firstEmpty();
    const start = this.closing.nextToClose(turn.closableThrough, {
      firstWithData: () => this.#firstWithData(turn),
      firstEmpty,
      skipped: (reason) => {
        this.#dispatcher.sendGap(this.query, reason);
        this.unsaved = true;
      },
    });
    if (start === undefined) return 0;
    const built = this.#publish(start, turn, start >= firstEmpty, stepsMax);
    if (!built.result) return built.steps;
    this.closing.markClosed(start);
    this.#open.moves = {};
    this.closingSteps = built.ownSteps;
    this.#deliverySteps = deliveryStepsOf(built.result);
    turn.budgets.chargeClosing(this.query, built.ownSteps, turn.now);
    return built.steps;
  }

  publishOpen(turn: TurnContext, stepsMax: number): number {
    if (turn.now < this.#open.dueAt(turn.epochMs)) return 0;
    const { results, steps } = this.#open.buildDue(turn, this.#stepsForNextTry(stepsMax));
    for (const result of results) this.#dispatcher.sendOpen(this.query, result);
    this.#failedTries = results.length > 0 ? 0 : this.#failedTries + 1;
    this.unsaved ||= results.length === 0 || this.#state.changed.length > 0;
    return steps;
  }

  /** With `skipsWait`, a scheduled revision is built at once, even if it is not yet due. */
  reviseNext(turn: TurnContext, stepsMax: number, skipsWait = false): number {
    this.#scheduleCompleted(turn);
    const next = this.#nextRevision(turn);
    if (!next || (next.dueAt > turn.now && !skipsWait)) return 0;
    if (this.#lacksPanes(next.start, turn)) {
      this.closing.revisions.delete(next.start);
      this.#queue.add([this.#startsOf(next.start)]);
      this.unsaved = true;
      return 1;
    }
    const { result, waits, steps } = this.#publish(next.start, turn, this.#wantsEmpty, stepsMax);
    if (result || waits) this.closing.revisions.delete(next.start);
    // The query may revise at least as fast as it closes, or a slow sensor would leave it ever further behind.
    const { everyMs } = this.query.plan.window;
    const closingRate = (1000 * Throttle.weigh(this.closingSteps + this.#deliverySteps)) / everyMs;
    this.#revisionThrottle.spend(
      turn.now,
      steps + (result ? deliveryStepsOf(result) : 0),
      turn.budgets.optionalRateOf(this.query, turn.querySet) + closingRate,
    );
    return steps;
  }

  /** Publishes a window from the rebuild queue. */
  revise(start: number, turn: TurnContext, stepsMax: number): BuiltResult {
    const state = this.#state;
    state.incomplete = state.incomplete.filter((each) => each !== start);
    state.rebuiltAt = turn.now;
    const built = this.#publish(start, turn, false, stepsMax);
    if (built.result) this.closing.revisions.delete(start);
    return built;
  }

  /** The current window, or else the last one before it with readings. */
  latest(turn: TurnContext, closedOnly: boolean): PublishedResult | undefined {
    return (closedOnly ? undefined : this.peek(null, turn)) ?? this.revisionLog.latest(this.#closableCurrent(turn));
  }

  /** The result so far of any window that has readings. With no `start`, of the latest window if that is open. */
  peek(start: number | null, turn: TurnContext): PublishedResult | undefined {
    const changedCount = this.#open.changed.size;
    const result = start === null ? this.#open.latest(this.closing.firstOpen, turn) : this.#open.peek(start, turn);
    this.unsaved ||= this.#open.changed.size > changedCount;
    return result;
  }

  /** Drops what need not be kept about old windows. `retentionMs` is how long their results are. */
  expire(turn: TurnContext, retentionMs: number): void {
    const state = this.#state;
    const lastOld = lastEndingBy(this.#window, this.stopped ? state.closedThrough : turn.oldThrough(this.query));
    const old = state.incomplete.filter((start) => start <= lastOld && turn.clock === "wall");
    // The queue holds any number of windows in little room, until what they lack is back.
    this.#queue.add(old.map((start) => this.#startsOf(start)));
    // It passes over windows that had no readings, and these must be revised even so, to say that they are complete.
    for (const start of old) this.revisionLog.markUsed(start, this.revisionLog.nextRevision(start) - 1);
    state.incomplete = state.incomplete.filter((start) => !old.includes(start));
    // A window's revision number is needed for as long as a history may have its result.
    const expired = turn.clock === "wall" && turn.now > (state.rebuiltAt ?? 0) + retentionMs;
    if (this.query.operator === null) this.revisionLog.dropBefore(lastOld + 1);
    else if (expired && retentionMs < foreverMs) this.revisionLog.dropBefore(lastOld - retentionMs);
  }

  /** To be called when `state` has been stored. */
  markSaved(): void {
    this.#state.changed = [...this.#open.changed];
    this.unsaved = false;
  }

  get #window(): Window {
    return this.query.plan.window;
  }

  #startsOf(start: number): TimeSpan {
    return { from: start, to: startAfter(this.#window, start) };
  }

  #lacksPanes(start: number, turn: TurnContext): boolean {
    return !this.stopped && turn.coverageOf(this.query).missingIn(spanOfWindow(this.#window, start)).length > 0;
  }

  #waitsForScans(turn: TurnContext): boolean {
    return turn.clock === "manual" && !turn.scanFailureOf(this.query);
  }

  get #wantsEmpty(): boolean {
    return this.#dispatcher.demand(this.query) >= Demand.empty;
  }

  #firstWithData(turn: TurnContext): number {
    const { firstOpen } = this.closing;
    const { stoppedIn = Number.NEGATIVE_INFINITY } = this.#state;
    if (stoppedIn >= firstOpen) return stoppedIn;
    if (this.builder.heldUntil(turn, firstOpen) > firstOpen) return firstOpen;
    const pane = this.builder.paneIn(turn, firstOpen, never);
    return pane === undefined ? never : Math.max(firstOpen, firstEndingAfter(this.#window, pane));
  }

  /** The start of the first open window that is published even if it is empty. */
  #firstEmpty(): number {
    const { emptyFrom } = this.#state;
    if (emptyFrom === null || !this.#wantsEmpty) return never;
    return Math.max(this.closing.firstOpen, firstEndingAfter(this.#window, emptyFrom));
  }

  /** On a manual clock, a revision is due as soon as a seal covers it. */
  #nextRevision({ clock, revisableThrough }: TurnContext): { start: number; dueAt: number } | undefined {
    const next = this.closing.revisions.next(lastEndingBy(this.#window, revisableThrough));
    return next && { ...next, dueAt: clock === "manual" ? 0 : Math.max(next.dueAt, this.#revisionThrottle.freeAt) };
  }

  /** Schedules a revision of each incomplete window whose missing leaves have since reported past its end. */
  #scheduleCompleted(turn: TurnContext): void {
    this.#state.incomplete = this.#state.incomplete.filter((start) => {
      const end = this.closing.endOf(start);
      const lacking = turn.lacksReadings(start, end) || turn.awaitsLeaf(end) || this.#isRebuilding(start);
      if (!lacking) this.closing.revisions.schedule(start, turn.now);
      this.unsaved ||= !lacking;
      return lacking;
    });
  }

  #isRebuilding(start: number): boolean {
    return within(this.#queue.starts, this.#startsOf(start)).length > 0;
  }

  /** Builds and sends a window's first closed result, or a revision of it. */
  #publish(start: number, turn: TurnContext, evenIfEmpty: boolean, stepsMax: number): BuiltResult {
    const state = this.#state;
    const end = this.closing.endOf(start);
    const wasIncomplete = state.incomplete.includes(start);
    const complete = !wasIncomplete && !turn.lacksReadings(start, end);
    const isFirst = !this.closing.isClosed(start);
    const request = { start, revision: this.revisionLog.nextRevision(start), complete, storesChangedBlocks: isFirst };
    const built = this.builder.build({ ...request, stepsMax: this.#stepsForNextTry(stepsMax) }, turn);
    this.#failedTries = built.result ? 0 : this.#failedTries + 1;
    if (!built.result) return built;
    const postpones = built.waits && (!isFirst || this.#waitsForScans(turn));
    if (built.waits && !(isFirst && postpones)) this.#queue.add([this.#startsOf(start)]);
    this.unsaved ||= built.waits === true;
    if (postpones) return { ...built, result: undefined };
    if (built.moves) state.recentMoves = withWindowMoves(state.recentMoves ?? {}, start, built.moves);
    if (this.stopped && !isFirst) {
      this.abandon(start, turn);
      return built;
    }
    this.#open.changed.delete(start);
    this.unsaved = true;
    // The history leaves out empty results, so the one that records a stop is not marked as empty.
    const { empty, ...shownInHistory } = built.result;
    const result: PublishedResult =
      this.stopped && start === (state.stoppedIn ?? start) ? shownInHistory : built.result;
    const lacksPanes = built.waits || this.#lacksPanes(start, turn);
    if (result.empty && !this.stopped && !lacksPanes && this.revisionLog.hadReadings(start)) this.#markEmptied(result);
    if (result.empty && !result.emptied && !evenIfEmpty) return built;
    // The rebuild passes over a window that stays empty, which must still be revised to say that it is complete.
    if ((!complete || (lacksPanes && result.empty)) && !wasIncomplete && !this.stopped) state.incomplete.push(start);
    if (state.ownFrom !== undefined) state.ownFrom = Math.min(state.ownFrom, start);
    this.revisionLog.record(result, this.#closableCurrent(turn));
    const presence = this.#dispatcher.wantsPresence(this.query) && this.builder.presenceIn(start, built, turn);
    const progress = this.progress.at(turn, Math.max(state.closedThrough, end));
    this.#dispatcher.sendClosed(this.query, presence ? { ...result, presence } : result, progress);
    return built;
  }

  /** If the window was the latest with readings, the one before it is published again, to take that place. */
  #markEmptied(result: PublishedResult): void {
    result.emptied = true;
    if (this.#state.editions.newest?.start !== result.start) return;
    const earlier = { from: earliestMs, to: result.start };
    const start = this.revisionLog.lastWithReadings(earlier, this.query.plan.window);
    if (start !== undefined) this.#queue.add([this.#startsOf(start)]);
  }

  /** Gives up a revision. The history keeps the window's last rows, marked incomplete. */
  abandon(start: number, turn: TurnContext): void {
    const { name: query, version } = this.query;
    const [revision, end] = [this.revisionLog.nextRevision(start), this.closing.endOf(start)];
    this.revisionLog.markUsed(start, revision);
    const result = unmadeRevision({ query, version, start, end, revision, madeAt: turn.now });
    this.#dispatcher.sendToOperator(this.query, result, this.progress.at(turn));
    this.unsaved = true;
  }

  #stepsForNextTry(stepsMax: number): number {
    return stepsMax * (1 + this.#failedTries / 32);
  }

  #closableCurrent({ clock, present }: TurnContext): number | undefined {
    return closableCurrent(this.#window, clock === "manual" ? present : undefined);
  }
}
