import { limits } from "../../core/protocol/limits.ts";
import { Demand } from "../../core/protocol/operators.ts";
import type { Tally } from "../../core/protocol/parcel.ts";
import type { Published } from "../../core/protocol/result.ts";
import type { Tuning } from "../../core/protocol/settings.ts";
import { floorTo, never } from "../../core/protocol/time.ts";
import type { Query } from "../../core/windows/query-set.ts";
import { firstEndingAfter, startsHolding } from "../../core/windows/windows.ts";
import { Editions, type EditionsState, noEditions } from "../kit/editions.ts";
import type { Records } from "../kit/records.ts";
import { Assembler, publish } from "./assembly.ts";
import type { Dispatch } from "./dispatch.ts";
import { type Doubts, isDoubted } from "./doubts.ts";
import type { Outlook } from "./outlook.ts";
import type { Panes } from "./panes.ts";

/** What one result costs beside its merging, in the units of `Partial.weight`. */
const resultWork = 64 * 1024;

export interface TimelineState {
  id: string;
  since: number;
  /** Every window that ends by this time has been closed. Stored only along with other changes. */
  closedThrough: number;
  /** Subscribers hear of empty windows that end after this time; null until a manual clock's first reading. */
  emptyFrom: number | null;
  /** The span of the readings that the stream had taken before the query existed. */
  missed: { oldest: number; newest: number };
  /** Starts of closed windows that are owed a revision. */
  revise: number[];
  /** Starts of closed windows last published as incomplete. */
  incomplete: number[];
  /** Starts of open windows that have changed since subscribers last heard. */
  changed: number[];
  editions: EditionsState;
}

/** `tally` is the stream's so far. A query's editions, and its first reading, outlast its SQL. */
export function newTimelineState(
  { id, since, revisionsUsed }: Query,
  { closedThrough, emptyFrom }: Pick<TimelineState, "closedThrough" | "emptyFrom">,
  { oldest, newest }: Tally,
  earlierVersion: TimelineState | undefined,
): TimelineState {
  return {
    id,
    since,
    closedThrough,
    emptyFrom: emptyFrom ?? earlierVersion?.emptyFrom ?? null,
    missed: { oldest, newest },
    revise: [],
    incomplete: [],
    changed: [],
    editions: earlierVersion?.editions ?? noEditions(revisionsUsed),
  };
}

/** One moment, as the rendezvous sees it. */
export interface Moment extends Outlook {
  now: number;
  doubts: Doubts;
  epochMs: number;
  panes: Panes;
  /** Windows that end by this time will not be revised. */
  final: number;
  /** Work left for this turn. A timeline spends it, and leaves the rest for the next. */
  budget: number;
}

/** One query's windows: which are open, which to close, which to revise. */
export class Timeline {
  readonly query: Query;
  readonly editions: Editions;
  /** Whether `state` has changed in a way that must be stored. The owner clears it. */
  unsaved = false;
  readonly #state: TimelineState;
  readonly #dispatch: Dispatch;
  readonly #revise: Set<number>;
  readonly #changed: Set<number>;
  #openedAt = Number.NEGATIVE_INFINITY;

  constructor(query: Query, state: TimelineState, records: Records, dispatch: Dispatch) {
    this.query = query;
    this.editions = new Editions(records, query.id, state.editions);
    this.#state = state;
    this.#dispatch = dispatch;
    this.#revise = new Set(state.revise);
    this.#changed = new Set(state.changed);
  }

  get state(): TimelineState {
    return { ...this.#state, revise: [...this.#revise], changed: [...this.#changed] };
  }

  /** Every window that ends by this time has been published as it stands. */
  get settledThrough(): number {
    let through = this.#state.closedThrough;
    for (const start of this.#revise) through = Math.min(through, start);
    return through;
  }

  /** The end of the next window that has a result to give. */
  nextEnd(panes: Panes): number {
    return Math.min(this.#nextWithData(panes), this.#nextEmpty()) + this.#lengthMs;
  }

  /** When subscribers are next owed an open result. */
  openDueAt(epochMs: number): number {
    return this.#changed.size > 0 ? this.#openedAt + epochMs : never;
  }

  /** A pane has changed. */
  touch(paneStart: number, clock: Tuning["clock"]): void {
    const state = this.#state;
    if (clock === "manual" && paneStart < (state.emptyFrom ?? never)) {
      state.emptyFrom = paneStart;
      this.unsaved = true;
    }
    const watched = this.#dispatch.demand(this.query) === Demand.open;
    for (const start of startsHolding(this.query.plan.window, paneStart)) {
      if (start + this.#lengthMs <= state.closedThrough) this.#revise.add(start);
      else if (watched) this.#changed.add(start);
      else break;
    }
  }

  /** Publishes what is due. False if the budget ran out first. */
  advance(moment: Moment): boolean {
    const hadChanged = this.#state.changed.length > 0;
    const finished = this.#reviseOwed(moment) && this.#closeDue(moment);
    if (finished && moment.now >= this.openDueAt(moment.epochMs)) this.#announceOpen(moment);
    this.#state.changed = [...this.#changed];
    this.unsaved ||= this.#revise.size > 0 || this.#changed.size > 0 || hadChanged;
    return finished;
  }

  /** The newest open window that has readings. */
  newestOpen(moment: Moment): Published | undefined {
    const { fold, plan } = this.query;
    for (let to = never; ; ) {
      const [pane] = moment.panes.starts(fold, this.#firstOpen, to, { reverse: true, limit: 1 });
      if (pane === undefined) return undefined;
      if (moment.panes.get(fold, pane).layersFor(this.query).length > 0) {
        return this.#open(floorTo(pane, plan.window.everyMs), new Assembler(this.query, moment.panes), moment);
      }
      to = pane;
    }
  }

  /** Any window as it stands, if it has readings. */
  peek(start: number, moment: Moment): Published | undefined {
    const result = this.#open(start, new Assembler(this.query, moment.panes), moment);
    return result.empty ? undefined : result;
  }

  /** Tells its operator how far it has come, if that is as far as `through`. */
  report(through: number, { final }: Moment): boolean {
    const { closedThrough, missed } = this.#state;
    if (closedThrough < through) return false;
    this.#dispatch.report(this.query, { through: closedThrough, final, missed });
    return true;
  }

  /** No window that ends by `time` will be revised again. */
  expire(time: number): void {
    const incomplete = this.#state.incomplete.filter((start) => start + this.#lengthMs > time);
    const forgot = this.editions.forget(time - this.#lengthMs + 1);
    this.unsaved ||= forgot || incomplete.length < this.#state.incomplete.length;
    this.#state.incomplete = incomplete;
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

  #nextWithData(panes: Panes): number {
    const [pane] = panes.starts(this.query.fold, this.#firstOpen, never, { limit: 1 });
    return pane === undefined ? never : Math.max(this.#firstOpen, firstEndingAfter(this.query.plan.window, pane));
  }

  /** The first open window that would be announced even if empty. */
  #nextEmpty(): number {
    const { emptyFrom } = this.#state;
    if (emptyFrom === null || !this.#announcesEmpty) return never;
    return Math.max(this.#firstOpen, firstEndingAfter(this.query.plan.window, emptyFrom));
  }

  #reviseOwed(moment: Moment): boolean {
    this.#state.incomplete = this.#state.incomplete.filter((start) => {
      const lacking = moment.lacks(start, start + this.#lengthMs) || moment.awaits(start + this.#lengthMs);
      if (!lacking) this.#revise.add(start);
      return lacking;
    });
    for (const start of [...this.#revise].sort((left, right) => left - right)) {
      if (start + this.#lengthMs > moment.revisableThrough) break;
      if (moment.budget <= 0) return false;
      this.#close(start, moment, this.#announcesEmpty);
      this.#revise.delete(start);
    }
    return true;
  }

  #closeDue(moment: Moment): boolean {
    const { window } = this.query.plan;
    const firstNotDue = firstEndingAfter(window, moment.horizon);
    while (this.#firstOpen < firstNotDue) {
      const withData = Math.min(this.#nextWithData(moment.panes), firstNotDue);
      const empty = this.#nextEmpty();
      const skipped = (withData - empty) / window.everyMs > limits.emptyWindowsMax;
      if (skipped) {
        this.#dispatch.gap(this.query, `More than ${limits.emptyWindowsMax} empty windows in a row were left out.`);
        this.#state.closedThrough = withData - window.everyMs + window.lengthMs;
        this.unsaved = true;
        continue;
      }
      const start = Math.min(withData, empty);
      if (start === firstNotDue) break;
      if (moment.budget <= 0) return false;
      this.#close(start, moment, start === empty);
      this.#state.closedThrough = start + window.lengthMs;
    }
    this.#state.closedThrough = Math.max(this.#state.closedThrough, moment.horizon);
    return true;
  }

  #close(start: number, moment: Moment, evenIfEmpty: boolean): void {
    const assembler = new Assembler(this.query, moment.panes);
    const partial = assembler.window(start);
    moment.budget -= assembler.work + resultWork;
    this.#changed.delete(start);
    this.unsaved = true;
    if (partial.readingCount === 0 && !evenIfEmpty) return;
    const wasIncomplete = this.#state.incomplete.includes(start);
    const complete = !wasIncomplete && !moment.lacks(start, start + this.#lengthMs);
    if (!complete && !wasIncomplete) this.#state.incomplete.push(start);
    const revision = this.editions.nextRevision(start);
    const result = publish(this.query, partial, { start, revision, complete, ...this.#stamp(start, moment) });
    this.editions.record(result);
    const through = Math.max(this.#state.closedThrough, start + this.#lengthMs);
    this.#dispatch.closed(this.query, result, { through, final: moment.final, missed: this.#state.missed });
  }

  #announceOpen(moment: Moment): void {
    const starts = [...this.#changed].sort((left, right) => left - right).slice(0, limits.openResultsMax);
    const assembler = new Assembler(this.query, moment.panes);
    const results = starts.reverse().map((start) => this.#open(start, assembler, moment));
    for (const result of results.reverse()) this.#dispatch.open(this.query, result);
    this.#changed.clear();
    this.#openedAt = moment.now;
  }

  #open(start: number, assembler: Assembler, moment: Moment): Published {
    const edition = { start, revision: 0, complete: !moment.lacks(start, never), ...this.#stamp(start, moment) };
    return publish(this.query, assembler.window(start), edition);
  }

  #stamp(start: number, { now, doubts }: Moment): { midway: boolean; doubted: boolean; madeAt: number } {
    const { oldest, newest } = this.#state.missed;
    return {
      midway: start <= newest && start + this.#lengthMs > oldest,
      doubted: isDoubted(doubts, start, start + this.#lengthMs),
      madeAt: now,
    };
  }
}
