import { hullOf, type TimeSpan, within } from "../../../core/archive/spans.ts";
import type { EvaluatedWindow, InputWindow } from "../../../core/planner/execute/window-evaluator.ts";
import type { PublishedResult } from "../../../core/protocol/data/result.ts";
import type { WindowRows } from "../../../core/protocol/messages/operators.ts";
import type { Reply } from "../../../core/protocol/messages/reply.ts";
import { never } from "../../../core/protocol/time.ts";
import { lastStartBy } from "../../../core/windows/bounds.ts";
import type { Port } from "../../../runtime/port.ts";
import { Pump } from "../../../runtime/pump.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { OperatorInputs } from "../inputs/operator-inputs.ts";
import type { Rebuild } from "./backlog.ts";
import type { DerivedCloserState } from "./closer-state.ts";
import type { LaggedRows } from "./lagged-rows.ts";
import { lacksRows, type RecalledInputs, recallInputs } from "./recall.ts";
import { merge } from "./unread.ts";
import { WindowBuffer } from "./window-buffer.ts";
import { budget, type DerivedWindowCloser } from "./window-closer.ts";

/** Reading this many input windows for nothing costs less than another call. */
const gapWindowsMax = 32;

export interface RebuildOwner {
  /** Whether live work is due, which comes first. */
  readonly behind: boolean;
  /** Rises when the operator's time starts over or its work ends. A step that began before that changes nothing. */
  readonly generation: number;
  /** Passes rows that were read from an input's history to the buffer. */
  takeRecalled(input: number, rows: WindowRows): void;
  publishRebuilt(start: number, evaluated: EvaluatedWindow): void;
  /** The window's result in the operator's own history, under the newest version that has one. */
  readEarlier(start: number): Promise<Reply<{ earlier: PublishedResult | undefined }>>;
  /** For a window that cannot be made whole, because some of its rows were lost by `lostAt` or the query is stopped. */
  publishLacking(start: number, evaluated: EvaluatedWindow, lostAt: number, earlier: PublishedResult | undefined): void;
  /** Stores the step's work, and sends its results. */
  afterStep(): void;
}

/**
 * Works off the backlog, one bounded step at a time, by reading the inputs' histories. It first fills what LAG reads
 * and the buffer, since open windows wait for those. Then it rebuilds closed windows, newest first. All of its progress
 * is in the store.
 */
export class Rebuilder {
  readonly pump: Pump;
  readonly #port: Port;
  readonly #state: DerivedCloserState;
  readonly #closer: DerivedWindowCloser;
  readonly #inputs: OperatorInputs;
  readonly #owner: RebuildOwner;
  readonly #staged: WindowBuffer;

  constructor(port: Port, records: Records, closer: DerivedWindowCloser, inputs: OperatorInputs, owner: RebuildOwner) {
    this.#port = port;
    this.#state = closer.state;
    this.#closer = closer;
    this.#inputs = inputs;
    this.#owner = owner;
    this.#staged = WindowBuffer.staged(records);
    this.pump = new Pump(port, { dueAt: () => (this.due ? 0 : never), send: () => this.#step() });
  }

  get due(): boolean {
    const { backlog, closing, ready, filling } = this.#closer;
    if (!ready || this.#owner.behind) return false;
    return filling || backlog.rebuild !== null || backlog.newestDirty(closing.firstOpen) !== undefined;
  }

  #step(): Promise<boolean> {
    const { generation } = this.#owner;
    const isCurrent = () => this.#owner.generation === generation;
    const { backlog, lagged } = this.#closer;
    if (lagged?.unread.any) return this.#fillLagged(lagged, isCurrent);
    return backlog.unread.any ? this.#fill(isCurrent) : this.#rebuild(isCurrent);
  }

  async #fill(isCurrent: () => boolean): Promise<boolean> {
    const { backlog } = this.#closer;
    const starts = backlog.unread.beginRead();
    const page = await this.#recall(starts);
    if (!page.ok || !isCurrent()) return page.ok;
    this.#state.lost = merge(this.#state.lost, page.lost);
    for (const { inputs } of page.windows)
      for (const [input, rows] of inputs.entries()) if (rows) this.#owner.takeRecalled(input, rows);
    backlog.unread.endRead({ from: page.from, to: starts.to });
    this.#owner.afterStep();
    return true;
  }

  async #fillLagged(lagged: LaggedRows, isCurrent: () => boolean): Promise<boolean> {
    const starts = lagged.unread.beginRead();
    const page = await this.#recall(starts);
    if (!page.ok || !isCurrent()) return page.ok;
    for (const { inputs } of page.windows) this.#closer.takeLagged(inputs[0]!, this.#port.now());
    lagged.endRead(page, starts.to);
    this.#owner.afterStep();
    return true;
  }

  async #rebuild(isCurrent: () => boolean): Promise<boolean> {
    const { backlog, closing, evaluator } = this.#closer;
    const gapMs = evaluator.window.lengthMs + gapWindowsMax * evaluator.inputWindow.everyMs;
    const rebuild = backlog.rebuild ?? backlog.beginRebuild(closing.firstOpen, gapMs, (to) => this.#inputsEndFor(to));
    if (this.#nextStart(rebuild) === undefined && this.#unreadOf(rebuild)) {
      const page = await this.#recall(this.#unreadOf(rebuild)!);
      if (!page.ok || !isCurrent()) return page.ok;
      this.#stage(rebuild, page);
    }

    let left: number = budget.turn;
    while (left > 0) {
      const start = this.#nextStart(rebuild);
      if (start !== undefined) {
        const inputWindows = () => this.#staged.windows(...evaluator.inputStartsOf(start));
        const lacks = lacksRows(evaluator, start, inputWindows(), rebuild.lost);
        const evaluated = this.#closer.evaluate(start, inputWindows(), lacks);
        if (lacks || evaluated.lacksEarlier || this.#closer.stopped) {
          const read = await this.#owner.readEarlier(start);
          if (!read.ok || !isCurrent()) return read.ok;
          const lostAt = Math.max(rebuild.lostAt, evaluated.lacksEarlier ? this.#closer.lagged!.lostAt : -never);
          this.#owner.publishLacking(start, evaluated, lostAt, read.earlier);
        } else this.#owner.publishRebuilt(start, evaluated);
        left -= evaluated.work + budget.window;
      }
      rebuild.starts = within(rebuild.starts, { from: -never, to: start ?? this.#readyFrom(rebuild) });
      if (start === undefined) break;
    }

    const to = rebuild.starts.at(-1)?.to;
    // A newer window need not wait for a long sweep, once that has something to show for what it has read.
    if (to === undefined || (left < budget.turn && (backlog.newestDirty(closing.firstOpen)?.to ?? to) > to)) {
      backlog.endRebuild();
      this.#staged.clear();
    } else this.#staged.drop(this.#inputsEndFor(to), never);
    this.#owner.afterStep();
    return true;
  }

  #stage(rebuild: Rebuild, page: RecalledInputs): void {
    const cameAt = this.#port.now();
    const isNeeded = ({ start }: InputWindow) =>
      rebuild.starts.some(({ from, to }) => start >= from && start < this.#inputsEndFor(to));
    for (const { inputs } of page.windows.filter(isNeeded))
      for (const [input, rows] of inputs.entries()) if (rows) this.#staged.put(input, { ...rows, cameAt });
    const lostAt = page.lost.length > 0 ? Math.max(rebuild.lostAt, page.lostAt) : rebuild.lostAt;
    Object.assign(rebuild, { readFrom: page.from, lost: merge(rebuild.lost, page.lost), lostAt });
  }

  /** The starts of the input windows that it has yet to read, if any. */
  #unreadOf({ starts, readFrom }: Rebuild): TimeSpan | undefined {
    const from = Math.max(starts[0]?.from ?? never, this.#closer.coverage.firstInput);
    return from < readFrom ? { from, to: readFrom } : undefined;
  }

  /** The windows from this start on have all their rows staged. */
  #readyFrom(rebuild: Rebuild): number {
    return this.#unreadOf(rebuild) ? rebuild.readFrom : -never;
  }

  async #recall(starts: TimeSpan) {
    const page = await recallInputs(this.#inputs, this.#closer.evaluator, starts);
    if (page.ok && page.damaged) this.#state.damaged = hullOf([this.#state.damaged, page.damaged]);
    return page;
  }

  /** The newest window that is ready to be made, and has any rows. */
  #nextStart(rebuild: Rebuild): number | undefined {
    const { window } = this.#closer.evaluator;
    for (const { from, to } of within(rebuild.starts, { from: this.#readyFrom(rebuild), to: never }).toReversed()) {
      const newestInput = this.#staged.lastStart(from, this.#inputsEndFor(to));
      const start = newestInput === undefined ? -never : lastStartBy(window, Math.min(newestInput, to - 1));
      if (start >= from) return start;
    }
    return undefined;
  }

  /** The windows that start before `to` are made of input windows that start before this time. */
  #inputsEndFor(to: number): number {
    const { evaluator } = this.#closer;
    return evaluator.inputStartsOf(lastStartBy(evaluator.window, to - 1))[1];
  }
}
