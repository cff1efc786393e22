import { newRevisionLogState, RevisionLog, type RevisionLogState } from "../../../cluster/revision-log.ts";
import type { Query } from "../../../core/folds/query-set.ts";
import type { Tally } from "../../../core/protocol/data/parcel.ts";
import { type PublishedResult, unmadeRevision } from "../../../core/protocol/data/result.ts";
import type { Progress } from "../../../core/protocol/messages/operators.ts";
import { Demand } from "../../../core/protocol/metadata/directory.ts";
import { never } from "../../../core/protocol/time.ts";
import { closableCurrent, firstEndingAfter, startsHolding } from "../../../core/windows/bounds.ts";
import { type ClosingState, WindowClosing } from "../../../core/windows/closing.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { Throttle } from "../budgets/throttle.ts";
import type { Dispatcher } from "../delivery/dispatcher.ts";
import { OpenResults } from "./open-results.ts";
import { type BuiltResult, ResultBuilder } from "./result-builder.ts";
import type { TurnContext } from "./turn-context.ts";

/** The steps that a closed result costs elsewhere: it is replicated, put in a history and logged at gateways. */
const deliveryStepsOf = ({ json }: PublishedResult) => 50_000 + 8 * json.length;

const abandonedRevisions = "Some windows have had readings for which they will not be revised. Their history says so.";

/** A change of `closedThrough` alone is not worth a write, so it is stored only along with other changes. */
export interface CloserState extends ClosingState {
  id: string;
  since: number;
  /** Empty windows that end after this time are published. Null until a manual clock's first reading. */
  emptyFrom: number | null;
  /** The span of the readings that the stream had taken before the query existed. */
  missed: { oldest: number; newest: number };
  /** Starts of closed windows last published as incomplete. */
  incomplete: number[];
  /** Starts of the open windows that have changed since they were last published. */
  changed: number[];
  /** For a stopped query, the start of the window whose result records the stop in the history. */
  stoppedIn?: number;
  /** The revision log's state. */
  editions: RevisionLogState;
}

/** `tally` is the stream's so far. The revision log and the first reading's time carry over from `earlierVersion`. */
export function newCloserState(
  { id, since, revisionsUsed }: Query,
  { closedThrough, emptyFrom }: Pick<CloserState, "closedThrough" | "emptyFrom">,
  { oldest, newest }: Tally,
  earlierVersion: CloserState | undefined,
): CloserState {
  return {
    id,
    since,
    closedThrough,
    emptyFrom: emptyFrom ?? earlierVersion?.emptyFrom ?? null,
    missed: { oldest, newest },
    revise: [],
    incomplete: [],
    changed: [],
    editions: earlierVersion?.editions ?? newRevisionLogState(revisionsUsed),
  };
}

/**
 * Closes and revises the windows of one query of a stream, by the rules of `WindowClosing`, and publishes its open
 * ones. `closeNext`, `publishOpen` and `reviseNext` each do one piece of work, of about `stepsMax` steps or one result
 * if that is more. A step is the budgets' unit of work. They return the steps taken, or 0 if nothing was due.
 */
export class WindowCloser {
  readonly query: Query;
  /** Whether `state` has changed in a way that must be stored. `markSaved` clears it. */
  unsaved = false;
  /** The steps that it took to close the last window. */
  closingSteps = 0;
  readonly #state: CloserState;
  readonly #dispatcher: Dispatcher;
  readonly #builder: ResultBuilder;
  readonly #open: OpenResults;
  readonly #closing: WindowClosing;
  readonly #revisionLog: RevisionLog;
  readonly #revisionThrottle = new Throttle();
  /** What the last closed result will cost to deliver. */
  #deliverySteps = 0;
  /** Tries in a row that ran out of steps. Each gets more, since other queries may evict the blocks built so far. */
  #failedTries = 0;

  constructor(query: Query, state: CloserState, records: Records, dispatcher: Dispatcher) {
    this.query = query;
    this.#revisionLog = new RevisionLog(records, query.id, state.editions);
    this.#state = state;
    this.#dispatcher = dispatcher;
    this.#builder = new ResultBuilder(query, state.missed);
    this.#open = new OpenResults(query, this.#builder, state.changed);
    this.#closing = new WindowClosing(query.plan.window, state);
  }

  get state(): CloserState {
    return { ...this.#state, ...this.#closing.revisions.state, changed: [...this.#open.changed] };
  }

  get stopped(): string | undefined {
    return this.#builder.stopped;
  }

  /** Every window that ends by this time has been published with all of its readings so far. */
  get settledThrough(): number {
    return Math.min(this.#state.closedThrough, this.#closing.revisions.earliestStart + this.#lengthMs - 1);
  }

  /** The end of the next window that will be published. */
  nextEnd(turn: TurnContext): number {
    return Math.min(this.#firstWithData(turn), this.#firstEmpty()) + this.#lengthMs;
  }

  /** When the next open result or revision is due. */
  openOrRevisionDueAt(turn: TurnContext): number {
    return Math.min(this.#open.dueAt(turn.epochMs), this.#nextRevision(turn)?.dueAt ?? never);
  }

  /** Schedules a revision of each closed window that holds the pane, and marks the open ones as changed. */
  paneChanged(paneStart: number, turn: TurnContext): void {
    const state = this.#state;
    if (turn.clock === "manual" && paneStart < (state.emptyFrom ?? never)) {
      state.emptyFrom = paneStart;
      this.unsaved = true;
    }
    const { window } = this.query.plan;
    for (const start of startsHolding(window, paneStart)) {
      if (!this.#closing.isClosed(start)) break;
      if (this.#closing.revisions.has(start)) continue;
      const revisions = this.#revisionLog.lastRevision(start) ?? 0;
      // A window's first result does not wait for more stragglers, unless one reading changes many windows.
      if (revisions > 0 || window.everyMs < window.lengthMs) this.#closing.reviseAfterWait(start, turn.now, revisions);
      else this.#closing.revisions.schedule(start, turn.now);
      this.unsaved = true;
    }
    this.#open.isStale = true;
    if (this.#dispatcher.demand(this.query) !== Demand.open) return;
    const changedCount = this.#open.changed.size;
    this.#open.paneChanged(paneStart, this.#closing.firstOpen, turn.present);
    // An open result that is published in this same turn need not be stored as due.
    this.unsaved ||= this.#open.changed.size > changedCount && this.#open.dueAt(turn.epochMs) > turn.now;
  }

  /** Stops the query. Its subscribers are told at once, and its history shows the window in which it stopped. */
  stop(reason: string, turn: TurnContext): void {
    if (this.#state.stoppedIn !== undefined) return;
    const current = Math.max(this.#closing.firstOpen, firstEndingAfter(this.query.plan.window, turn.present));
    this.#state.stoppedIn = Math.min(current, this.#firstWithData(turn));
    this.#state.incomplete = [];
    this.#builder.stopped = reason;
    this.abandonRevisions(turn);
    this.#open.changed.clear();
    if (this.#dispatcher.demand(this.query) === Demand.open) this.#open.changed.add(current);
    this.unsaved = true;
  }

  /** Gives up the scheduled revisions, and marks their windows as incomplete in the query's history. */
  abandonRevisions(turn: TurnContext): void {
    const starts = this.query.operator === null ? [] : this.#closing.revisions.state.revise;
    for (const start of starts) this.#abandon(start, turn);
    if (starts.length > 0) this.#dispatcher.sendGap(this.query, abandonedRevisions);
    this.#closing.revisions.dropBefore(never);
  }

  closeNext(turn: TurnContext, stepsMax: number): number {
    const firstEmpty = this.#firstEmpty();
    const start = this.#closing.nextToClose(turn.closableThrough, {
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
    this.#closing.markClosed(start);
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
    const { result, steps } = this.#publish(next.start, turn, this.#wantsEmpty, stepsMax);
    if (result) this.#closing.revisions.delete(next.start);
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

  /** The current window, or else the last one before it with readings. */
  latest(turn: TurnContext, closedOnly: boolean): PublishedResult | undefined {
    return (closedOnly ? undefined : this.peek(null, turn)) ?? this.#revisionLog.latest(this.#closableCurrent(turn));
  }

  /** The result so far of any window that has readings. With no `start`, of the latest window if that is open. */
  peek(start: number | null, turn: TurnContext): PublishedResult | undefined {
    const changedCount = this.#open.changed.size;
    const result = start === null ? this.#open.latest(this.#closing.firstOpen, turn) : this.#open.peek(start, turn);
    this.unsaved ||= this.#open.changed.size > changedCount;
    return result;
  }

  /** Sends the query's progress to its operator. Returns false, and sends nothing, if that is short of `through`. */
  reportProgress(through: number, turn: TurnContext): boolean {
    if (this.#state.closedThrough < through) return false;
    this.#dispatcher.sendProgress(this.query, this.#progress(this.#state.closedThrough, turn));
    return true;
  }

  /** Drops what is kept about windows that end by `time`, which will never be revised again. */
  expire(time: number): void {
    const incomplete = this.#state.incomplete.filter((start) => start + this.#lengthMs > time);
    const forgot = this.#revisionLog.dropBefore(time - this.#lengthMs + 1);
    this.unsaved ||= forgot || incomplete.length < this.#state.incomplete.length;
    this.#state.incomplete = incomplete;
  }

  /** To be called when `state` has been stored. */
  markSaved(): void {
    this.#state.changed = [...this.#open.changed];
    this.unsaved = false;
  }

  get #lengthMs(): number {
    return this.query.plan.window.lengthMs;
  }

  get #wantsEmpty(): boolean {
    return this.#dispatcher.demand(this.query) >= Demand.empty;
  }

  #firstWithData(turn: TurnContext): number {
    const { firstOpen } = this.#closing;
    const { stoppedIn = Number.NEGATIVE_INFINITY } = this.#state;
    if (stoppedIn >= firstOpen) return stoppedIn;
    const pane = this.#builder.paneIn(turn, firstOpen, never);
    return pane === undefined ? never : Math.max(firstOpen, firstEndingAfter(this.query.plan.window, pane));
  }

  /** The start of the first open window that is published even if it is empty. */
  #firstEmpty(): number {
    const { emptyFrom } = this.#state;
    if (emptyFrom === null || !this.#wantsEmpty) return never;
    return Math.max(this.#closing.firstOpen, firstEndingAfter(this.query.plan.window, emptyFrom));
  }

  /** On a manual clock, a revision is due as soon as a seal covers it. */
  #nextRevision({ clock, revisableThrough }: TurnContext): { start: number; dueAt: number } | undefined {
    const next = this.#closing.revisions.next(revisableThrough - this.#lengthMs);
    return next && { ...next, dueAt: clock === "manual" ? 0 : Math.max(next.dueAt, this.#revisionThrottle.freeAt) };
  }

  /** Schedules a revision of each incomplete window whose missing leaves have since reported past its end. */
  #scheduleCompleted(turn: TurnContext): void {
    this.#state.incomplete = this.#state.incomplete.filter((start) => {
      const lacking = turn.missesLeaf(start, start + this.#lengthMs) || turn.awaitsLeaf(start + this.#lengthMs);
      if (!lacking) this.#closing.revisions.schedule(start, turn.now);
      this.unsaved ||= !lacking;
      return lacking;
    });
  }

  /** Builds and sends a window's first closed result, or a revision of it. */
  #publish(start: number, turn: TurnContext, evenIfEmpty: boolean, stepsMax: number): BuiltResult {
    const state = this.#state;
    const end = start + this.#lengthMs;
    const wasIncomplete = state.incomplete.includes(start);
    const complete = !wasIncomplete && !turn.missesLeaf(start, end);
    const isFirst = !this.#closing.isClosed(start);
    const request = { start, revision: this.#revisionLog.nextRevision(start), complete, storesChangedBlocks: isFirst };
    const built = this.#builder.build({ ...request, stepsMax: this.#stepsForNextTry(stepsMax) }, turn);
    this.#failedTries = built.result ? 0 : this.#failedTries + 1;
    if (!built.result) return built;
    if (this.stopped && !isFirst) {
      this.#abandon(start, turn);
      return built;
    }
    this.#open.changed.delete(start);
    this.unsaved = true;
    // The history leaves out empty results, so the one that records a stop is not marked as empty.
    const { empty, ...shownInHistory } = built.result;
    const result: PublishedResult =
      this.stopped && start === (state.stoppedIn ?? start) ? shownInHistory : built.result;
    if (result.empty && !evenIfEmpty) return built;
    if (!complete && !wasIncomplete && !this.stopped) state.incomplete.push(start);
    this.#revisionLog.record(result, this.#closableCurrent(turn));
    this.#dispatcher.sendClosed(this.query, result, this.#progress(Math.max(state.closedThrough, end), turn));
    return built;
  }

  #abandon(start: number, turn: TurnContext): void {
    const { name: query, version } = this.query;
    const [revision, end] = [this.#revisionLog.nextRevision(start), start + this.#lengthMs];
    this.#revisionLog.markUsed(start, revision);
    const result = unmadeRevision({ query, version, start, end, revision, madeAt: turn.now });
    this.#dispatcher.sendToOperator(this.query, result, this.#progress(this.#state.closedThrough, turn));
    this.unsaved = true;
  }

  #stepsForNextTry(stepsMax: number): number {
    return stepsMax * (1 + this.#failedTries / 32);
  }

  #closableCurrent({ clock, present }: TurnContext): number | undefined {
    return closableCurrent(this.query.plan.window, clock === "manual" ? present : undefined);
  }

  #progress(through: number, { finalThrough: final, clock, present }: TurnContext): Progress {
    return { through, final, missed: this.#state.missed, ...(clock === "manual" && { newest: present }) };
  }
}
