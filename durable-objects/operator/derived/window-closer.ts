import { overlapsAny, type Spans, spanHolding, type TimeSpan, within, without } from "../../../core/archive/spans.ts";
import {
  type EvaluatedWindow,
  type InputWindow,
  stoppedWindow,
  type WindowEvaluator,
} from "../../../core/planner/execute/window-evaluator.ts";
import type { OutputStatus, WindowRows } from "../../../core/protocol/messages/operators.ts";
import type { Backfill } from "../../../core/protocol/metadata/directory.ts";
import { earliestMs, foreverMs, never } from "../../../core/protocol/time.ts";
import {
  closableCurrent,
  endOfWindow,
  firstEndingAfter,
  firstStartFrom,
  isWindowOf,
  overlapsSpan,
  startBefore,
} from "../../../core/windows/bounds.ts";
import { WindowClosing } from "../../../core/windows/closing.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { OperatorInputs } from "../inputs/operator-inputs.ts";
import { Backlog } from "./backlog.ts";
import { type DerivedCloserState, newDerivedCloserState } from "./closer-state.ts";
import { type Coverage, decideCoverage, storedStartsOf } from "./coverage.ts";
import { LagIndex } from "./lag-index.ts";
import { LaggedRows, newLagState } from "./lagged-rows.ts";
import { type BufferedRows, WindowBuffer } from "./window-buffer.ts";

/** In characters read: the limit of one turn, the limit for revisions before new SQL, and a window's fixed cost. */
export const budget = { turn: 4 * 1024 * 1024, finishing: 64 * 1024 * 1024, window: 16 * 1024 } as const;

export interface Publisher {
  readonly wantsEmpty: boolean;
  close(start: number, evaluated: EvaluatedWindow): void;
  /** Gives up a scheduled revision. */
  abandon(start: number): void;
  /** Tells subscribers that windows they wanted were left out. */
  skip(reason: string): void;
}

/**
 * Buffers input results by window, and closes a window by `WindowClosing`'s rules once every input has closed it. A
 * window is *at hand* while the buffer holds all of its input. A change to any other goes to the backlog.
 */
export class DerivedWindowCloser {
  readonly evaluator: WindowEvaluator;
  readonly closing: WindowClosing;
  readonly backlog: Backlog;
  readonly state: DerivedCloserState;
  /** Only for a query with LAG. */
  readonly lagged: LaggedRows | undefined;
  readonly #buffer: WindowBuffer;
  readonly #staged: WindowBuffer;
  readonly #inputs: OperatorInputs;

  constructor(records: Records, evaluator: WindowEvaluator, state: DerivedCloserState, inputs: OperatorInputs) {
    this.evaluator = evaluator;
    this.state = state;
    this.#buffer = WindowBuffer.live(records);
    this.#staged = WindowBuffer.staged(records);
    this.#inputs = inputs;
    this.closing = new WindowClosing(evaluator.window, state);
    this.backlog = new Backlog(state);
    if (evaluator.lag) state.lag ??= newLagState();
    this.lagged = evaluator.lag && new LaggedRows(records, evaluator.lag, state.lag!);
  }

  static erase(records: Records): void {
    WindowBuffer.live(records).clear();
    WindowBuffer.staged(records).clear();
    LagIndex.erase(records);
  }

  /** Whether every input has sent its status, and `begin` has been called. Nothing can be evaluated before that. */
  get ready(): boolean {
    return this.state.coverage !== null && this.#inputs.statuses.every(Boolean);
  }

  /** This and `coverage` may be read only when it is `ready`. */
  get statuses(): OutputStatus[] {
    return this.#inputs.statuses as OutputStatus[];
  }

  get coverage(): Coverage {
    return this.state.coverage!;
  }

  /** Whether rows that open windows need are yet to be read from the inputs' histories. */
  get filling(): boolean {
    return this.backlog.unread.any || this.lagged?.unread.any === true;
  }

  get stopped(): string | undefined {
    return this.state.stopped ?? this.evaluator.refusal;
  }

  get revisionDueAt(): number {
    return this.closing.revisions.next()?.dueAt ?? never;
  }

  get closableCurrent(): number | undefined {
    return closableCurrent(this.evaluator.window, this.newest);
  }

  /** The readings that any input does not cover. */
  get missed(): OutputStatus["missed"] {
    const spans = this.statuses.map(({ missed }) => missed);
    if (!spans.every((span) => span !== null)) return null;
    const some = spans.filter(({ oldest, newest }) => oldest <= newest);
    if (some.length === 0) return spans[0]!;
    return {
      oldest: Math.min(...some.map(({ oldest }) => oldest)),
      newest: Math.max(...some.map(({ newest }) => newest)),
    };
  }

  /** On manual clocks, the time of the newest reading in any stream that the query reads. */
  get newest(): number | undefined {
    const times = this.#inputs.statuses.flatMap((status) => status?.newest ?? []);
    return times.length > 0 ? Math.max(...times) : undefined;
  }

  /** The start of the first window that is at hand. */
  get firstAtHand(): number {
    const { keptFrom, coverage } = this.state;
    if (coverage && keptFrom <= coverage.firstInput) return coverage.firstWindow;
    return firstStartFrom(this.evaluator.window, keptFrom);
  }

  /** The start of the first open window that is at hand and has buffered input. */
  get firstWithData(): number {
    const first = this.#firstLive;
    const inputStart = this.#buffer.firstStart(first, never);
    return inputStart === undefined ? never : Math.max(first, this.evaluator.startsOf(inputStart)[0]!);
  }

  /** The start of the current window if it has buffered input, or else of the last open one before it that has. */
  latestOpen(now: number): number | undefined {
    const { evaluator } = this;
    const current = firstEndingAfter(evaluator.window, this.newest ?? now);
    const inputStart = this.#buffer.lastStart(this.#firstLive, evaluator.inputStartsOf(current)[1]);
    return inputStart === undefined ? undefined : Math.min(current, evaluator.startsOf(inputStart).at(-1)!);
  }

  /** Whether an input may still have this window open. */
  isOpenAt(input: number, start: number): boolean {
    const through = this.#inputs.statuses[input]?.through ?? earliestMs;
    return endOfWindow(this.evaluator.inputWindow, start) > through && start >= this.state.keptFrom;
  }

  /** Once every input has sent its status, decides which windows to cover, and puts the stored ones in the backlog. */
  begin(backfill: Backfill | "join", now: number): void {
    const { state, evaluator, backlog } = this;
    if (state.coverage || !this.#inputs.statuses.every(Boolean)) return;
    const decide = (asked: typeof backfill) => decideCoverage(evaluator, this.statuses, asked, now);
    // An operator that an earlier release has run already holds what it has been sent.
    const fills = backfill !== "none" && state.closedThrough === earliestMs;
    const { coverage } = decide(backfill);
    const { keptFrom } = decide(fills ? backfill : "none");
    const stored = storedStartsOf(this.statuses);
    const carried = backlog.unbuilt;
    const heard = { from: this.#buffer.firstStart(-never, keptFrom), to: this.#buffer.lastStart(-never, keptFrom) };
    state.coverage = coverage;
    state.keptFrom = Math.max(state.keptFrom, keptFrom);
    this.#buffer.drop(-never, state.keptFrom);
    state.dirty = within(carried, { from: coverage.firstWindow, to: never });
    if (heard.from !== undefined) this.noteChanged([{ from: heard.from, to: heard.to! + 1 }]);
    this.noteChanged(backlog.unread.takeBefore(state.keptFrom));
    this.lagged?.begin(stored);
    if (!fills || !stored) return;
    backlog.unread.mark(within([stored], { from: state.keptFrom, to: never }));
    const past = within([this.#startsFor(stored)], { from: coverage.backfillFrom, to: this.firstAtHand });
    state.backfillStarts = past[0] ?? null;
    backlog.markDirty(past);
  }

  /** For when an input's time starts over: drops what it sent before, and closes windows from the beginning again. */
  rewind(input: number): void {
    this.#buffer.dropInput(input);
    this.#staged.clear();
    this.backlog.clear();
    this.lagged?.clear();
    Object.assign(this.state, newDerivedCloserState(), { heldSince: this.state.heldSince, reviseAt: [] });
    this.closing.revisions.dropBefore(never);
  }

  /** For input windows that have changed, or may have, and whose rows were not sent. */
  noteChanged(inputStarts: Spans): void {
    const { keptFrom, coverage } = this.state;
    const counted = within(inputStarts, { from: coverage?.firstInput ?? -never, to: never });
    if (counted.length === 0) return;
    this.backlog.unread.mark(within(counted, { from: keptFrom, to: never }));
    for (const span of counted) this.#markDirtyFor(span);
  }

  /** Takes an input's closed window. Returns false for a repeat, an older revision, or one that is not buffered. */
  take(input: number, rows: Omit<BufferedRows, "cameAt">, now: number): boolean {
    const { state } = this;
    this.takeLagged(rows, now);
    if (rows.start < (state.coverage?.firstInput ?? -never)) return false;
    if (state.coverage) this.#makeRoomFor(rows.start);
    const buffered = rows.start >= state.keptFrom;
    if (buffered && !replaces(rows, this.#buffer.get(rows.start, input))) return false;
    this.#markDirtyFor({ from: rows.start, to: rows.start + 1 }, rows.empty && !rows.emptied);
    if (!buffered) return false;
    this.#buffer.put(input, { ...rows, cameAt: now });
    state.heldSince ??= now;
    this.#reviseAtHand(rows.start, now);
    return true;
  }

  /** Keeps what LAG reads of an input's closed window, and revises the windows that read it. */
  takeLagged(rows: WindowRows, now: number): void {
    const changed = this.lagged?.take(rows, now) ?? [];
    for (const span of within(changed, { from: this.state.coverage?.firstInput ?? never, to: never })) {
      this.#markDirtyFor(span);
      for (
        let start = this.#buffer.firstStart(span.from, span.to);
        start !== undefined;
        start = this.#buffer.firstStart(start + 1, span.to)
      )
        this.#reviseAtHand(start, now);
    }
  }

  /** Schedules a revision of the closed windows at hand that an input window belongs to. */
  #reviseAtHand(inputStart: number, now: number): void {
    const { closing, evaluator, state, firstAtHand } = this;
    const toRevise = evaluator.startsOf(inputStart).filter((start) => closing.isClosed(start) && start >= firstAtHand);
    // The input has already waited for stragglers. Wait again only if these rows revise several windows.
    for (const start of toRevise) {
      if (toRevise.length > 1 && this.newest === undefined) closing.reviseAfterWait(start, now, 1);
      else closing.revisions.schedule(start, 0);
    }
    if (toRevise.length > 0) Object.assign(state, this.closing.revisions.state);
  }

  /** Publishes the windows that are due to close, and then the revisions. Returns false if work is still due. */
  advance(now: number, publisher: Publisher): boolean {
    const { state, evaluator } = this;
    this.#followInputs();
    const inputsThrough = Math.min(...this.statuses.map(({ through }) => through));
    // No window closes while the buffer lacks some of its input.
    const heldAt = this.closing.endOf(startBefore(evaluator.window, this.#firstUnread));
    const lagHeldAt = this.lagged?.unread.any ? state.closedThrough : never;
    const watermark = Math.min(evaluator.completeThrough(inputsThrough), heldAt, lagHeldAt);
    if (!publisher.wantsEmpty) Object.assign(state, { owed: null, unbroken: false });
    let left = budget.turn;
    while (left > 0) {
      const start = this.#nextToClose(watermark, publisher);
      if (start === undefined) break;
      const evaluated = this.#evaluateBuffered(start);
      this.#noteClosing(start, publisher);
      this.closing.markClosed(start);
      publisher.close(start, evaluated);
      left -= evaluated.work + budget.window;
    }
    if (left <= 0) return false;
    this.#revise(now, left, publisher);
    return this.revisionDueAt > now;
  }

  /** Before new SQL: builds the scheduled revisions at once, within a budget, and abandons the rest. */
  finishRevisions(publisher: Publisher): void {
    this.#revise(Number.MAX_SAFE_INTEGER, budget.finishing, publisher);
    for (const start of this.closing.revisions.state.revise) publisher.abandon(start);
  }

  /** Evaluates an open window, using an input's open rows where its closed ones have not arrived. */
  evaluateOpen(start: number, open: (WindowRows | undefined)[]): EvaluatedWindow {
    const { evaluator, lagged } = this;
    const [from, to] = evaluator.inputStartsOf(start);
    const unless = (lacks: boolean, evaluated: EvaluatedWindow) =>
      lacks || lagged?.unread.any ? { ...evaluated, complete: false } : evaluated;
    if (evaluator.rollsUp) {
      const lacksInput = start < this.firstAtHand || overlapsAny(this.backlog.unread.spans, { from, to });
      return unless(lacksInput, this.#evaluateBuffered(start));
    }
    const [buffered] = this.#buffer.windows(from, to);
    const inputs = open.map((rows, input) => buffered!.inputs[input] ?? rows);
    // LAG sees only closed windows.
    const lagsBehind =
      lagged !== undefined && this.closing.endOf(startBefore(evaluator.window, start)) > this.statuses[0]!.through;
    return unless(lagsBehind, this.evaluate(start, [{ start, inputs }]));
  }

  /** The output of any window with no readings. */
  get blank(): EvaluatedWindow["output"] {
    const none = [{ start: 0, inputs: [] }];
    return (this.stopped ? stoppedWindow(none) : this.evaluator.evaluate(none, this.#inputBlanks)).output;
  }

  get #inputBlanks() {
    return this.statuses.map(({ blank }) => blank);
  }

  /** `lacksRows` if the inputs no longer have all that they had of the window. */
  evaluate(start: number, inputWindows: Iterable<InputWindow>, lacksRows = false): EvaluatedWindow {
    const evaluated = this.stopped
      ? stoppedWindow(inputWindows)
      : this.evaluator.evaluate(inputWindows, this.#inputBlanks, { start, earlier: this.lagged });
    if (evaluated.stopReason) this.state.stopped = evaluated.stopReason;
    const { missed } = this;
    const uncovered = missed !== null && overlapsSpan(start, this.closing.endOf(start), missed);
    const midway =
      lacksRows ||
      evaluated.lacksEarlier ||
      (this.evaluator.rollsUp && (uncovered || start < this.coverage.firstInput));
    return midway ? { ...evaluated, flags: [...new Set(["started_midway" as const, ...evaluated.flags])] } : evaluated;
  }

  /** Drops the input of final windows, and input buffered for longer than `keepMs`. Returns when to call it again. */
  expire({ final, keepMs, retentionMs }: Pick<OutputStatus, "final" | "keepMs" | "retentionMs">, now: number): number {
    const { state } = this;
    if (retentionMs < foreverMs) this.lagged?.expire(retentionMs, now);
    if (state.heldSince === null) return never;
    let keptFrom = firstEndingAfter(this.evaluator.window, final);
    if (state.heldSince + keepMs <= now) {
      state.heldSince = null;
      for (const { start, cameAt } of this.#buffer.all()) {
        if (cameAt + keepMs > now) {
          state.heldSince = cameAt;
          break;
        }
        keptFrom = Math.max(keptFrom, start + 1);
      }
    }
    this.#dropBefore(keptFrom);
    // Each arrival also expires old input, so an idle operator need wake only once or twice.
    return state.heldSince === null ? never : Math.max(state.heldSince + keepMs, now + keepMs / 2);
  }

  /** While the operator's store is full, drops the oldest of the input windows before this one. */
  #makeRoomFor(start: number): void {
    while (this.#buffer.isFull) {
      const oldest = this.#buffer.firstStart(-never, start);
      if (oldest === undefined) return;
      this.#dropBefore(oldest + 1);
    }
  }

  /** Drops buffered input. Whatever was still to be made from it is rebuilt instead. */
  #dropBefore(keptFrom: number): void {
    const { state, closing, backlog } = this;
    const first = this.#buffer.firstStart(-never, keptFrom);
    if (first === undefined) return;
    const dropped = this.#startsFor({ from: first, to: keptFrom });
    this.#buffer.drop(-never, keptFrom);
    state.keptFrom = Math.max(state.keptFrom, keptFrom);
    state.lost = without(state.lost, { from: -never, to: keptFrom });
    backlog.markDirty(within([dropped], { from: Math.max(closing.firstOpen, this.coverage.firstWindow), to: never }));
    const revisions = closing.revisions.state.revise.filter((start) => start < keptFrom);
    backlog.markRevised(revisions.map((start) => ({ from: start, to: start + 1 })));
    closing.revisions.dropBefore(keptFrom);
    Object.assign(state, closing.revisions.state);
    this.noteChanged(backlog.unread.takeBefore(keptFrom));
  }

  /** Marks the windows of some input windows dirty, unless they are at hand and no rebuild is about to publish them. */
  #markDirtyFor(inputStarts: TimeSpan, alwaysEmpty = false): void {
    const { backlog, state } = this;
    if (alwaysEmpty || !state.coverage) return;
    const starts = this.#startsFor(inputStarts);
    backlog.markRevised(within([starts], { from: state.coverage.firstWindow, to: this.firstAtHand }));
    if (backlog.rebuild) backlog.markRevised(within(backlog.rebuild.starts, starts));
  }

  /** The starts of the windows that some input windows belong to. Neighbours' spans touch, so that they merge. */
  #startsFor({ from, to }: TimeSpan): TimeSpan {
    const { window, rollsUp } = this.evaluator;
    return { from: rollsUp ? firstEndingAfter(window, from) : from, to: firstStartFrom(window, to) };
  }

  /** Acts on an input's new SQL, and on a change in what the inputs cover, which decides a roll-up's flags. */
  #followInputs(): void {
    const { state, coverage, closing } = this;
    const versions = this.statuses.map(({ version }) => version).join();
    const missed = this.missed && spanHolding(this.missed);
    const seen = state.seen ?? { versions, missed };
    state.seen = { versions, missed };
    if (versions !== seen.versions) coverage.pastThrough = Math.max(coverage.pastThrough, state.closedThrough);
    if (!this.evaluator.rollsUp) return;
    const only = (span: TimeSpan | null, other: TimeSpan | null) =>
      span ? (other ? without([span], other) : [span]) : [];
    const changed = [...only(missed, seen.missed), ...only(seen.missed, missed)].map((span) => this.#startsFor(span));
    this.backlog.markDirty(within(changed, { from: coverage.firstWindow, to: closing.firstOpen }));
  }

  /** Publishes the revisions that are due by `time`, until it has read `characters` characters. */
  #revise(time: number, characters: number, publisher: Publisher): void {
    let left = characters;
    while (left > 0 && this.revisionDueAt <= time) {
      const { start } = this.closing.revisions.next()!;
      const evaluated = this.#evaluateBuffered(start);
      if (this.stopped) publisher.abandon(start);
      else publisher.close(start, evaluated);
      this.closing.revisions.delete(start);
      left -= evaluated.work + budget.window;
    }
    if (left < characters) Object.assign(this.state, this.closing.revisions.state);
  }

  /** Empty windows close here too: a long run that an input skips may be only a few of a roll-up's windows. */
  #nextToClose(watermark: number, publisher: Publisher): number | undefined {
    return this.closing.nextToClose(watermark, {
      firstWithData: () => this.firstWithData,
      firstEmpty: this.state.unbroken ? this.#firstLive : never,
      skipped: (reason) => {
        this.state.unbroken = false;
        publisher.skip(reason);
      },
    });
  }

  #noteClosing(start: number, publisher: Publisher): void {
    const { owed } = this.state;
    if (owed && isWindowOf(this.evaluator.window, owed) && owed.start < start)
      publisher.skip("The query was given new SQL while a window waited for one of its inputs.");
    Object.assign(this.state, { owed: null, unbroken: publisher.wantsEmpty });
  }

  /** The start of the first window that is open and at hand. */
  get #firstLive(): number {
    return Math.max(this.closing.firstOpen, this.firstAtHand);
  }

  /** The start of the first open window of which the buffer lacks some input. */
  get #firstUnread(): number {
    const first = this.#firstLive;
    const [unread] = within(this.backlog.unread.spans, { from: first, to: never });
    return unread ? Math.max(first, this.#startsFor(unread).from) : never;
  }

  #evaluateBuffered(start: number): EvaluatedWindow {
    const [from, to] = this.evaluator.inputStartsOf(start);
    const lacksRows = this.evaluator.rollsUp && overlapsAny(this.state.lost, { from, to });
    return this.evaluate(start, this.#buffer.windows(from, to), lacksRows);
  }
}

/** Revisions decide. Rows that were recalled also yield to others of the same revision, which are at least as new. */
function replaces(rows: WindowRows, held: BufferedRows | undefined): boolean {
  if (!held || rows.revision !== held.revision) return rows.revision > (held?.revision ?? 0);
  return (
    held.recalled === true && (rows.json !== held.json || rows.complete !== held.complete || rows.empty !== held.empty)
  );
}
