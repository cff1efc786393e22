import { newRevisionLogState, RevisionLog, type RevisionLogState } from "../../../cluster/revision-log.ts";
import type { Query } from "../../../core/folds/query-set.ts";
import type { Tally } from "../../../core/protocol/data/parcel.ts";
import { type PublishedResult, unmadeRevision } from "../../../core/protocol/data/result.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { Progress } from "../../../core/protocol/messages/operators.ts";
import { Demand } from "../../../core/protocol/metadata/directory.ts";
import { never } from "../../../core/protocol/time.ts";
import { closableCurrent, firstEndingAfter, startsHolding } from "../../../core/windows/bounds.ts";
import {
  abandonedRevisions,
  RevisionQueue,
  type RevisionQueueState,
  revisionWaitMs,
} from "../../../core/windows/revision-queue.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { Throttle } from "../budgets/throttle.ts";
import type { Dispatcher } from "../delivery/dispatcher.ts";
import { OpenResults } from "./open-results.ts";
import { type BuiltResult, ResultBuilder } from "./result-builder.ts";
import type { TurnContext } from "./turn-context.ts";

/** The work that a closed result makes elsewhere: it is replicated, put in a history and logged at gateways. */
const deliveryStepsOf = ({ json }: PublishedResult) => 50_000 + 8 * json.length;

export interface CloserState extends RevisionQueueState {
  id: string;
  since: number;
  /** Every window that ends by this time has been closed. Stored only along with other changes. */
  closedThrough: number;
  /** Subscribers hear of empty windows that end after this time; null until a manual clock's first reading. */
  emptyFrom: number | null;
  /** The span of the readings that the stream had taken before the query existed. */
  missed: { oldest: number; newest: number };
  /** Starts of closed windows last published as incomplete. */
  incomplete: number[];
  /** Starts of open windows that have changed since subscribers last heard. */
  changed: number[];
  /** For a stopped query, the start of the window whose result shows that in its history. */
  stoppedIn?: number;
  editions: RevisionLogState;
}

/** `tally` is the stream's so far. A query's editions, and its first reading, outlast its SQL. */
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
 * One query's windows: which to close, which to revise, and which are open. Its three jobs each do one piece of work of
 * about `stepsMax` steps, or one result if that is more, and return the steps that it took: 0 if nothing was due.
 */
export class WindowCloser {
  readonly query: Query;
  readonly revisionLog: RevisionLog;
  /** Whether `state` has changed in a way that must be stored. The owner clears it. */
  unsaved = false;
  readonly #state: CloserState;
  readonly #dispatch: Dispatcher;
  readonly #maker: ResultBuilder;
  readonly #open: OpenResults;
  readonly #revisions: RevisionQueue;
  readonly #revisionPace = new Throttle();
  /** What it last took to close a window, here and beyond. */
  #closingSteps = 0;
  #keepingSteps = 0;
  /** Tries in a row that ran out of steps. Each gets more, since others may push their blocks out of the cache. */
  #failedTries = 0;

  constructor(query: Query, state: CloserState, records: Records, dispatch: Dispatcher) {
    this.query = query;
    this.revisionLog = new RevisionLog(records, query.id, state.editions);
    this.#state = state;
    this.#dispatch = dispatch;
    this.#maker = new ResultBuilder(query, state.missed);
    this.#open = new OpenResults(query, this.#maker, state.changed);
    this.#revisions = new RevisionQueue(state);
  }

  get state(): CloserState {
    return { ...this.#state, ...this.#revisions.state, changed: [...this.#open.changed] };
  }

  get stopped(): string | undefined {
    return this.#maker.stopped;
  }

  get closingSteps(): number {
    return this.#closingSteps;
  }

  /** Every window that ends by this time has been published as it stands. */
  get settledThrough(): number {
    return Math.min(this.#state.closedThrough, this.#revisions.earliestStart + this.#lengthMs - 1);
  }

  /** The end of the next window that has a result to give. */
  nextEnd(moment: TurnContext): number {
    return Math.min(this.#nextWithData(moment), this.#nextEmpty()) + this.#lengthMs;
  }

  /** When it next owes an open result or a revision. */
  optionalDueAt(moment: TurnContext): number {
    return Math.min(this.#open.dueAt(moment.epochMs), this.#nextRevision(moment)?.dueAt ?? never);
  }

  /** A pane has changed. */
  paneChanged(paneStart: number, moment: TurnContext): void {
    const state = this.#state;
    if (moment.clock === "manual" && paneStart < (state.emptyFrom ?? never)) {
      state.emptyFrom = paneStart;
      this.unsaved = true;
    }
    const { window } = this.query.plan;
    for (const start of startsHolding(window, paneStart)) {
      const end = start + this.#lengthMs;
      if (end > state.closedThrough) break;
      if (this.#revisions.has(start)) continue;
      const revisions = this.revisionLog.lastRevision(start) ?? 0;
      // A window's first result need not wait, unless the same reading is in many.
      const waits = revisions > 0 || window.everyMs < window.lengthMs;
      this.#revisions.schedule(start, moment.now + (waits ? revisionWaitMs(moment.now - end, revisions) : 0));
      this.unsaved = true;
    }
    this.#open.markStale();
    if (this.#dispatch.demand(this.query) !== Demand.open) return;
    const owed = this.#open.changed.size;
    this.#open.paneChanged(paneStart, this.#firstOpen, moment.present);
    // One that goes out in this same turn need not be stored as owed.
    this.unsaved ||= this.#open.changed.size > owed && this.#open.dueAt(moment.epochMs) > moment.now;
  }

  /** It takes no more readings. Its subscribers hear at once, and its history shows where that was. */
  stop(reason: string, moment: TurnContext): void {
    if (this.#state.stoppedIn !== undefined) return;
    const current = Math.max(this.#firstOpen, firstEndingAfter(this.query.plan.window, moment.present));
    this.#state.stoppedIn = Math.min(current, this.#nextWithData(moment));
    this.#state.incomplete = [];
    this.#maker.stopped = reason;
    this.abandonRevisions(moment);
    this.#open.changed.clear();
    if (this.#dispatch.demand(this.query) === Demand.open) this.#open.changed.add(current);
    this.unsaved = true;
  }

  /** The revisions that it owes will never be made. So those windows are marked as incomplete in its history. */
  abandonRevisions(moment: TurnContext): void {
    const starts = this.query.operator === null ? [] : this.#revisions.state.revise;
    for (const start of starts) this.#abandon(start, moment);
    if (starts.length > 0) this.#dispatch.sendGap(this.query, abandonedRevisions);
    this.#revisions.dropBefore(never);
  }

  closeNext(moment: TurnContext, stepsMax: number): number {
    const state = this.#state;
    const { window } = this.query.plan;
    const firstNotDue = firstEndingAfter(window, moment.closableThrough);
    const withData = this.#firstOpen < firstNotDue ? Math.min(this.#nextWithData(moment), firstNotDue) : firstNotDue;
    if ((withData - this.#nextEmpty()) / window.everyMs > limits.emptyWindowsMax) {
      this.#dispatch.sendGap(this.query, `More than ${limits.emptyWindowsMax} empty windows in a row were left out.`);
      state.closedThrough = withData - window.everyMs + window.lengthMs;
      this.unsaved = true;
    }
    const empty = this.#nextEmpty();
    const start = Math.min(withData, empty);
    if (start >= firstNotDue) {
      state.closedThrough = Math.max(state.closedThrough, moment.closableThrough);
      return 0;
    }
    const made = this.#close(start, moment, start === empty, stepsMax);
    if (!made.result) return made.steps;
    state.closedThrough = start + window.lengthMs;
    this.#closingSteps = made.ownSteps;
    this.#keepingSteps = deliveryStepsOf(made.result);
    moment.budgets.chargeClosing(this.query, made.ownSteps, moment.now);
    return made.steps;
  }

  publishOpen(moment: TurnContext, stepsMax: number): number {
    if (moment.now < this.#open.dueAt(moment.epochMs)) return 0;
    const { results, steps } = this.#open.buildDue(moment, this.#allowing(stepsMax));
    for (const result of results) this.#dispatch.sendOpen(this.query, result);
    this.#failedTries = results.length > 0 ? 0 : this.#failedTries + 1;
    this.unsaved ||= results.length === 0 || this.#state.changed.length > 0;
    return steps;
  }

  /** With `hurried`, one is made whenever it is owed. */
  reviseNext(moment: TurnContext, stepsMax: number, hurried = false): number {
    this.#reviseCompleted(moment);
    const next = this.#nextRevision(moment);
    if (!next || (next.dueAt > moment.now && !hurried)) return 0;
    const { result, steps } = this.#close(next.start, moment, this.#announcesEmpty, stepsMax);
    if (result) this.#revisions.delete(next.start);
    // It can always revise as many windows as it closes, or a slow sensor would leave it ever further behind.
    const closingRate =
      (1000 * Throttle.weigh(this.#closingSteps + this.#keepingSteps)) / this.query.plan.window.everyMs;
    this.#revisionPace.spend(
      moment.now,
      steps + (result ? deliveryStepsOf(result) : 0),
      moment.budgets.optionalRateOf(this.query, moment.querySet) + closingRate,
    );
    return steps;
  }

  /** The current window, or else the last one before it with readings. */
  latest(moment: TurnContext, closedOnly: boolean): PublishedResult | undefined {
    return (closedOnly ? undefined : this.peek(null, moment)) ?? this.revisionLog.latest(this.#closableCurrent(moment));
  }

  /** Any window as it stands, if it has readings; with no `start`, the latest if that is open. */
  peek(start: number | null, moment: TurnContext): PublishedResult | undefined {
    const owed = this.#open.changed.size;
    const result = start === null ? this.#open.latest(this.#firstOpen, moment) : this.#open.peek(start, moment);
    this.unsaved ||= this.#open.changed.size > owed;
    return result;
  }

  /** Tells its operator how far it has come, if that is as far as `through`. */
  reportProgress(through: number, moment: TurnContext): boolean {
    if (this.#state.closedThrough < through) return false;
    this.#dispatch.sendProgress(this.query, this.#progress(this.#state.closedThrough, moment));
    return true;
  }

  /** No window that ends by `time` will be revised again. */
  expire(time: number): void {
    const incomplete = this.#state.incomplete.filter((start) => start + this.#lengthMs > time);
    const forgot = this.revisionLog.dropBefore(time - this.#lengthMs + 1);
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

  get #announcesEmpty(): boolean {
    return this.#dispatch.demand(this.query) >= Demand.empty;
  }

  get #firstOpen(): number {
    return firstEndingAfter(this.query.plan.window, this.#state.closedThrough);
  }

  #nextWithData(moment: TurnContext): number {
    const { stoppedIn = Number.NEGATIVE_INFINITY } = this.#state;
    if (stoppedIn >= this.#firstOpen) return stoppedIn;
    const pane = this.#maker.paneIn(moment, this.#firstOpen, never);
    return pane === undefined ? never : Math.max(this.#firstOpen, firstEndingAfter(this.query.plan.window, pane));
  }

  /** The first open window that would be announced even if empty. */
  #nextEmpty(): number {
    const { emptyFrom } = this.#state;
    if (emptyFrom === null || !this.#announcesEmpty) return never;
    return Math.max(this.#firstOpen, firstEndingAfter(this.query.plan.window, emptyFrom));
  }

  /** A manual clock's revisions wait for a seal, and then for nothing else. */
  #nextRevision({ clock, revisableThrough }: TurnContext): { start: number; dueAt: number } | undefined {
    const next = this.#revisions.next(revisableThrough - this.#lengthMs);
    return next && { ...next, dueAt: clock === "manual" ? 0 : Math.max(next.dueAt, this.#revisionPace.freeAt) };
  }

  /** A window that lacked a leaf is revised as soon as that has reported. */
  #reviseCompleted(moment: TurnContext): void {
    this.#state.incomplete = this.#state.incomplete.filter((start) => {
      const lacking = moment.missesLeaf(start, start + this.#lengthMs) || moment.awaitsLeaf(start + this.#lengthMs);
      if (!lacking) this.#revisions.schedule(start, moment.now);
      this.unsaved ||= !lacking;
      return lacking;
    });
  }

  #close(start: number, moment: TurnContext, evenIfEmpty: boolean, stepsMax: number): BuiltResult {
    const state = this.#state;
    const end = start + this.#lengthMs;
    const wasIncomplete = state.incomplete.includes(start);
    const complete = !wasIncomplete && !moment.missesLeaf(start, end);
    const isFirst = end > state.closedThrough;
    const order = { start, revision: this.revisionLog.nextRevision(start), complete, storesChangedBlocks: isFirst };
    const made = this.#maker.build({ ...order, stepsMax: this.#allowing(stepsMax) }, moment);
    this.#failedTries = made.result ? 0 : this.#failedTries + 1;
    if (!made.result) return made;
    if (this.stopped && !isFirst) {
      this.#abandon(start, moment);
      return made;
    }
    this.#open.changed.delete(start);
    this.unsaved = true;
    const { empty, ...kept } = made.result;
    const result: PublishedResult = this.stopped && start === (state.stoppedIn ?? start) ? kept : made.result;
    if (result.empty && !evenIfEmpty) return made;
    if (!complete && !wasIncomplete && !this.stopped) state.incomplete.push(start);
    this.revisionLog.record(result, this.#closableCurrent(moment));
    this.#dispatch.sendClosed(this.query, result, this.#progress(Math.max(state.closedThrough, end), moment));
    return made;
  }

  #abandon(start: number, moment: TurnContext): void {
    const { name: query, version } = this.query;
    const [revision, end] = [this.revisionLog.nextRevision(start), start + this.#lengthMs];
    this.revisionLog.markUsed(start, revision);
    const result = unmadeRevision({ query, version, start, end, revision, madeAt: moment.now });
    this.#dispatch.sendToOperator(this.query, result, this.#progress(this.#state.closedThrough, moment));
    this.unsaved = true;
  }

  #allowing(stepsMax: number): number {
    return stepsMax * (1 + this.#failedTries / 32);
  }

  #closableCurrent({ clock, present }: TurnContext): number | undefined {
    return closableCurrent(this.query.plan.window, clock === "manual" ? present : undefined);
  }

  #progress(through: number, { finalThrough: final, clock, present }: TurnContext): Progress {
    return { through, final, missed: this.#state.missed, ...(clock === "manual" && { newest: present }) };
  }
}
