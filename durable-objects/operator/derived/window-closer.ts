import {
  type EvaluatedWindow,
  type InputWindow,
  stoppedWindow,
  type WindowEvaluator,
} from "../../../core/planner/execute/window-evaluator.ts";
import type { OutputStatus, WindowRows } from "../../../core/protocol/messages/operators.ts";
import { earliestMs, never } from "../../../core/protocol/time.ts";
import { closableCurrent, firstEndingAfter, overlapsSpan } from "../../../core/windows/bounds.ts";
import { type ClosingState, WindowClosing } from "../../../core/windows/closing.ts";
import { before, between, numberEnding, sortable, under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { OperatorInputs } from "../inputs/operator-inputs.ts";

/** Holds the buffered rows, by the input window's start and then by input. */
const prefix = "sheet/";
/** In characters read: the limit of one turn, the limit for revisions before new SQL, and a window's fixed cost. */
const budget = { turn: 4 * 1024 * 1024, finishing: 64 * 1024 * 1024, window: 16 * 1024 } as const;

export interface DerivedCloserState extends ClosingState {
  /** Why the query was stopped, if one of its results took too much work. */
  stopped?: string;
  /** Input windows that start before this time have been dropped, and are not accepted again. */
  keptFrom: number;
  /** At or before the arrival of the first buffered input window. Null if none is buffered. */
  heldSince: number | null;
  /** Empty windows have been wanted since the last window closed, so the next is published even without input. */
  unbroken: boolean;
  /** The window that the earlier SQL would have closed next. If the new SQL skips it, subscribers get a gap. */
  owed: { start: number; end: number } | null;
}

export interface Publisher {
  readonly wantsEmpty: boolean;
  close(start: number, evaluated: EvaluatedWindow): void;
  /** Gives up a scheduled revision. */
  abandon(start: number): void;
  /** Tells subscribers that windows they wanted were left out. */
  skip(reason: string): void;
}

export const newDerivedCloserState = (): DerivedCloserState => ({
  closedThrough: earliestMs,
  revise: [],
  keptFrom: earliestMs,
  heldSince: null,
  unbroken: false,
  owed: null,
});

type BufferedRows = WindowRows & { cameAt: number };

const keyOf = (start: number, input: number) => `${prefix}${sortable(start)}/${input}`;
const startIn = (key: string) => numberEnding(key.slice(0, key.lastIndexOf("/")));

/** Buffers input results by window, and closes a window by `WindowClosing`'s rules once every input has closed it. */
export class DerivedWindowCloser {
  readonly evaluator: WindowEvaluator;
  readonly closing: WindowClosing;
  readonly #records: Records;
  readonly #state: DerivedCloserState;
  readonly #inputs: OperatorInputs;

  constructor(records: Records, evaluator: WindowEvaluator, state: DerivedCloserState, inputs: OperatorInputs) {
    this.evaluator = evaluator;
    this.#records = records;
    this.#state = state;
    this.#inputs = inputs;
    this.closing = new WindowClosing(evaluator.window, state);
  }

  static erase(records: Records): void {
    records.deleteRange(under(prefix));
  }

  /** Whether every input has sent its status. Nothing can be evaluated or closed before that. */
  get allInputsReported(): boolean {
    return this.#inputs.statuses.every(Boolean);
  }

  get stopped(): string | undefined {
    return this.#state.stopped ?? this.evaluator.refusal;
  }

  get revisionDueAt(): number {
    return this.closing.revisions.next()?.dueAt ?? never;
  }

  get closableCurrent(): number | undefined {
    return closableCurrent(this.evaluator.window, this.#newest);
  }

  get status(): Omit<OutputStatus, "era" | "version"> {
    const { evaluator } = this;
    const { closedThrough } = this.#state;
    const { output } = this.#evaluate(0, [{ start: 0, inputs: [] }]);
    return {
      backtests: [...new Set(this.#inputs.statuses.flatMap((status) => status!.backtests))],
      window: evaluator.window,
      missed: this.#missed,
      newest: this.#newest,
      since: this.#most("since"),
      through: closedThrough,
      final: Math.min(
        closedThrough,
        evaluator.completeThrough(this.#least("final")),
        this.closing.revisions.earliestStart,
      ),
      blank: "tuples" in output ? output.tuples : output.rows.map((row) => [row]),
      retentionMs: this.#most("retentionMs"),
      keepMs: this.#most("keepMs") + (evaluator.rollsUp ? evaluator.window.lengthMs : 0),
    };
  }

  /** The start of the first open window that has buffered input. */
  get firstWithData(): number {
    const { firstOpen } = this.closing;
    const key = this.#records.first(this.#range(firstOpen, never));
    return key === undefined ? never : Math.max(firstOpen, this.evaluator.startsOf(startIn(key))[0]!);
  }

  /** The start of the current window if it has buffered input, or else of the last open one before it that has. */
  latestOpen(now: number): number | undefined {
    const { evaluator } = this;
    const current = firstEndingAfter(evaluator.window, this.#newest ?? now);
    const key = this.#records.last(this.#range(this.closing.firstOpen, evaluator.inputStartsOf(current)[1]));
    return key === undefined ? undefined : Math.min(current, evaluator.startsOf(startIn(key)).at(-1)!);
  }

  /** Whether an input may still have this window open. */
  isOpenAt(input: number, start: number): boolean {
    const through = this.#inputs.statuses[input]?.through ?? earliestMs;
    return start + this.evaluator.inputWindow.lengthMs > through && start >= this.#firstInputStart;
  }

  /** For when an input's time starts over: drops what it sent before, and closes windows from the beginning again. */
  rewind(input: number): void {
    for (const key of this.#records.keys(under(prefix))) if (key.endsWith(`/${input}`)) this.#records.delete(key);
    Object.assign(this.#state, newDerivedCloserState(), { heldSince: this.#state.heldSince, reviseAt: [] });
    this.closing.revisions.dropBefore(never);
  }

  /** Buffers an input's closed window. Returns false for a repeat, an older revision, or a window that is too old. */
  take(input: number, rows: WindowRows, now: number): boolean {
    const { closing, evaluator } = this;
    const state = this.#state;
    const key = keyOf(rows.start, input);
    if (rows.start < this.#firstInputStart) return false;
    if (rows.revision <= (this.#records.get<BufferedRows>(key)?.revision ?? 0)) return false;
    this.#records.put(key, { ...rows, cameAt: now } satisfies BufferedRows);
    state.heldSince ??= now;
    const toRevise = evaluator
      .startsOf(rows.start)
      .filter((start) => closing.isClosed(start) && start >= state.keptFrom);
    // The input has already waited for stragglers. Wait again only if these rows revise several windows.
    for (const start of toRevise) {
      if (toRevise.length > 1 && this.#newest === undefined) closing.reviseAfterWait(start, now, 1);
      else closing.revisions.schedule(start, 0);
    }
    if (toRevise.length > 0) Object.assign(state, this.closing.revisions.state);
    return true;
  }

  /** Publishes the windows that are due to close, and then the revisions. Returns false if work is still due. */
  advance(now: number, publisher: Publisher): boolean {
    const state = this.#state;
    const watermark = this.evaluator.completeThrough(this.#least("through"));
    if (!publisher.wantsEmpty) Object.assign(state, { owed: null, unbroken: false });
    let left = budget.turn;
    while (left > 0) {
      const start = this.#nextToClose(watermark, publisher);
      if (start === undefined) break;
      const evaluated = this.#evaluate(start, this.#inputWindowsOf(start));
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

  /** Publishes the revisions that are due by `time`, until it has read `characters` characters. */
  #revise(time: number, characters: number, publisher: Publisher): void {
    let left = characters;
    while (left > 0 && this.revisionDueAt <= time) {
      const { start } = this.closing.revisions.next()!;
      const evaluated = this.#evaluate(start, this.#inputWindowsOf(start));
      if (this.stopped) publisher.abandon(start);
      else publisher.close(start, evaluated);
      this.closing.revisions.delete(start);
      left -= evaluated.work + budget.window;
    }
    if (left < characters) Object.assign(this.#state, this.closing.revisions.state);
  }

  /** Evaluates an open window, using an input's open rows where its closed ones have not arrived. */
  evaluateOpen(start: number, open: (WindowRows | undefined)[]): EvaluatedWindow {
    if (this.evaluator.rollsUp) return this.#evaluate(start, this.#inputWindowsOf(start));
    const [buffered] = this.#inputWindowsOf(start);
    return this.#evaluate(start, [{ start, inputs: open.map((rows, input) => buffered?.inputs[input] ?? rows) }]);
  }

  /** Drops the input of final windows, and input buffered for longer than `keepMs`. Returns when to call it again. */
  expire({ final, keepMs }: Pick<OutputStatus, "final" | "keepMs">, now: number): number {
    const state = this.#state;
    if (state.heldSince === null) return never;
    let keptFrom = firstEndingAfter(this.evaluator.window, final);
    if (state.heldSince + keepMs <= now) {
      state.heldSince = null;
      for (const key of this.#records.walk(under(prefix))) {
        const { start, cameAt } = this.#records.get<BufferedRows>(key)!;
        if (cameAt + keepMs > now) {
          state.heldSince = cameAt;
          break;
        }
        keptFrom = Math.max(keptFrom, start + 1);
      }
    }
    if (this.#records.first(before(prefix, keptFrom)) !== undefined) {
      this.#records.deleteRange(before(prefix, keptFrom));
      state.keptFrom = Math.max(state.keptFrom, keptFrom);
      this.closing.revisions.dropBefore(keptFrom);
      Object.assign(state, this.closing.revisions.state);
    }
    // Each arrival also expires old input, so an idle operator need wake only once or twice.
    return state.heldSince === null ? never : Math.max(state.heldSince + keepMs, now + keepMs / 2);
  }

  /** Empty windows close here too: a long run that an input skips may be only a few of a roll-up's windows. */
  #nextToClose(watermark: number, publisher: Publisher): number | undefined {
    return this.closing.nextToClose(watermark, {
      firstWithData: () => this.firstWithData,
      firstEmpty: this.#state.unbroken ? this.closing.firstOpen : never,
      lostThrough: this.#most("since"),
      skipped: (reason) => {
        this.#state.unbroken = false;
        publisher.skip(reason);
      },
    });
  }

  #noteClosing(start: number, publisher: Publisher): void {
    const { owed } = this.#state;
    if (owed && owed.end - owed.start === this.evaluator.window.lengthMs && owed.start < start)
      publisher.skip("The query was given new SQL while a window waited for one of its inputs.");
    Object.assign(this.#state, { owed: null, unbroken: publisher.wantsEmpty });
  }

  get #missed(): OutputStatus["missed"] {
    const spans = this.#inputs.statuses.map((status) => status!.missed);
    if (!spans.every((span) => span !== null)) return null;
    return {
      oldest: Math.min(...spans.map(({ oldest }) => oldest)),
      newest: Math.max(...spans.map(({ newest }) => newest)),
    };
  }

  /** On manual clocks, the time of the newest reading in any stream that the query reads. */
  get #newest(): number | undefined {
    const times = this.#inputs.statuses.flatMap((status) => status?.newest ?? []);
    return times.length > 0 ? Math.max(...times) : undefined;
  }

  /** The start of the first input window for which no input's rows were missed or dropped. */
  get #firstInputStart(): number {
    return Math.max(this.#state.keptFrom, firstEndingAfter(this.evaluator.inputWindow, this.#most("since")));
  }

  #evaluate(start: number, inputWindows: Iterable<InputWindow>): EvaluatedWindow {
    const blanks = this.#inputs.statuses.map((status) => status!.blank);
    const evaluated = this.stopped ? stoppedWindow(inputWindows) : this.evaluator.evaluate(inputWindows, blanks);
    if (evaluated.stopReason) this.#state.stopped = evaluated.stopReason;
    const missed = this.#missed;
    const lacks = missed !== null && overlapsSpan(start, this.closing.endOf(start), missed);
    const midway = this.evaluator.rollsUp && (lacks || start < this.#firstInputStart);
    return midway ? { ...evaluated, flags: [...new Set(["started_midway" as const, ...evaluated.flags])] } : evaluated;
  }

  #range(from: number, to: number) {
    return between(prefix, Math.max(from, this.#firstInputStart), to);
  }

  *#inputWindowsOf(start: number): Generator<InputWindow> {
    let inputWindow: InputWindow | undefined;
    for (const key of this.#records.walk(this.#range(...this.evaluator.inputStartsOf(start)))) {
      if (inputWindow && inputWindow.start !== startIn(key)) yield inputWindow;
      if (inputWindow?.start !== startIn(key)) inputWindow = { start: startIn(key), inputs: [] };
      inputWindow.inputs[Number(key.slice(key.lastIndexOf("/") + 1))] = this.#records.get<BufferedRows>(key);
    }
    yield inputWindow ?? { start, inputs: [] };
  }

  #least(key: "through" | "final"): number {
    return Math.min(...this.#inputs.statuses.map((status) => status![key]));
  }

  #most(key: "since" | "retentionMs" | "keepMs"): number {
    return Math.max(...this.#inputs.statuses.map((status) => status?.[key] ?? earliestMs));
  }
}
