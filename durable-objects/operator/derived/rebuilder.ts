import { hullOf, type TimeSpan } from "../../../core/archive/spans.ts";
import type { EvaluatedWindow } from "../../../core/planner/execute/window-evaluator.ts";
import type { WindowRows } from "../../../core/protocol/messages/operators.ts";
import { earliestMs, floorTo, never } from "../../../core/protocol/time.ts";
import type { Port } from "../../../runtime/port.ts";
import { Pump } from "../../../runtime/pump.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { OperatorInputs } from "../inputs/operator-inputs.ts";
import { merge, type Rebuild } from "./backlog.ts";
import type { DerivedCloserState } from "./closer-state.ts";
import { lacksRows, recallInputs } from "./recall.ts";
import { WindowBuffer } from "./window-buffer.ts";
import { budget, type DerivedWindowCloser } from "./window-closer.ts";

export interface RebuildOwner {
  /** Whether live work is due, which comes first. */
  readonly behind: boolean;
  /** Rises when the operator's time starts over or its work ends. A step that began before that changes nothing. */
  readonly generation: number;
  /** Passes rows that were read from an input's history to the buffer. */
  takeRecalled(input: number, rows: WindowRows): void;
  publishRebuilt(start: number, evaluated: EvaluatedWindow): void;
  /**
   * For a window that cannot be made whole, because some of its rows were lost by `lostAt` or the query is stopped.
   * False if it must be tried again.
   */
  publishLacking(start: number, evaluated: EvaluatedWindow, lostAt: number): Promise<boolean>;
  /** Stores the step's work, and sends its results. */
  afterStep(): void;
}

/**
 * Works off the backlog, one bounded step at a time, by reading the inputs' histories. It first fills the buffer, since
 * open windows wait for that. Then it rebuilds closed windows, newest first. All of its progress is in the store.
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
    const { backlog, closing, ready } = this.#closer;
    if (!ready || this.#owner.behind) return false;
    return (
      backlog.unread.length > 0 || backlog.rebuild !== null || backlog.newestDirty(closing.firstOpen) !== undefined
    );
  }

  async #step(): Promise<boolean> {
    const { generation } = this.#owner;
    const isCurrent = () => this.#owner.generation === generation;
    const succeeded = await (this.#closer.backlog.unread.length > 0 ? this.#fill(isCurrent) : this.#rebuild(isCurrent));
    if (isCurrent()) this.#owner.afterStep();
    return succeeded;
  }

  async #fill(isCurrent: () => boolean): Promise<boolean> {
    const { backlog } = this.#closer;
    const starts = backlog.beginFill();
    const page = await this.#recall(starts);
    if (!page.ok || !isCurrent()) return page.ok;
    this.#state.lost = merge(this.#state.lost, page.lost);
    for (const { inputs } of page.windows) inputs.forEach((rows, input) => void this.#owner.takeRecalled(input, rows!));
    backlog.endFill({ from: page.from, to: starts.to });
    return true;
  }

  async #rebuild(isCurrent: () => boolean): Promise<boolean> {
    const { backlog, closing, evaluator, coverage } = this.#closer;
    const rebuild = backlog.rebuild ?? this.#begin(backlog.newestDirty(closing.firstOpen)!);
    const firstInput = Math.max(rebuild.from, coverage.firstInput);
    /** The windows from this start on have all their rows staged. */
    const readyFrom = () => (rebuild.readFrom <= firstInput ? rebuild.from : rebuild.readFrom);

    if (rebuild.readFrom > firstInput && this.#nextStart(readyFrom(), rebuild.to) === undefined) {
      const page = await this.#recall({ from: firstInput, to: rebuild.readFrom });
      if (!page.ok || !isCurrent()) return page.ok;
      const cameAt = this.#port.now();
      for (const { inputs } of page.windows)
        inputs.forEach((rows, input) => void this.#staged.put(input, { ...rows!, cameAt }));
      const lostAt = page.lost.length > 0 ? Math.max(rebuild.lostAt, page.lostAt) : rebuild.lostAt;
      Object.assign(rebuild, { readFrom: page.from, lost: merge(rebuild.lost, page.lost), lostAt });
    }

    let left: number = budget.turn;
    while (left > 0) {
      const start = this.#nextStart(readyFrom(), rebuild.to);
      if (start === undefined) {
        rebuild.to = Math.min(rebuild.to, readyFrom());
        break;
      }
      const inputWindows = () => this.#staged.windows(...evaluator.inputStartsOf(start));
      const lacks = lacksRows(evaluator, start, inputWindows(), rebuild.lost);
      const evaluated = this.#closer.evaluate(start, inputWindows(), lacks);
      if (lacks || this.#closer.stopped) {
        const published = await this.#owner.publishLacking(start, evaluated, rebuild.lostAt);
        if (!published || !isCurrent()) return published;
      } else this.#owner.publishRebuilt(start, evaluated);
      rebuild.to = start;
      left -= evaluated.work + budget.window;
    }

    // A newer window need not wait for a long sweep, once that has something to show for what it has read.
    const overtaken = left < budget.turn && (backlog.newestDirty(closing.firstOpen)?.to ?? earliestMs) > rebuild.to;
    if (rebuild.to <= rebuild.from || overtaken) {
      backlog.endRebuild();
      this.#staged.clear();
    } else this.#staged.drop(this.#inputsEndFor(rebuild.to), never);
    return true;
  }

  #begin({ from, to }: TimeSpan): Rebuild {
    const rebuild = { from, to, readFrom: this.#inputsEndFor(to), lost: [], lostAt: earliestMs };
    return this.#closer.backlog.beginRebuild(rebuild);
  }

  async #recall(starts: TimeSpan) {
    const page = await recallInputs(this.#inputs, this.#closer.evaluator, starts);
    if (page.ok && page.damaged) this.#state.damaged = hullOf([this.#state.damaged, page.damaged]);
    return page;
  }

  /** The newest window that starts in [from, to) and has staged rows. */
  #nextStart(from: number, to: number): number | undefined {
    const { evaluator } = this.#closer;
    const newestInput = this.#staged.lastStart(from, this.#inputsEndFor(to));
    if (newestInput === undefined) return undefined;
    const start = floorTo(Math.min(newestInput, to - 1), evaluator.window.everyMs);
    return start >= from ? start : undefined;
  }

  /** The windows that start before `to` are made of input windows that start before this time. */
  #inputsEndFor(to: number): number {
    const { evaluator } = this.#closer;
    return evaluator.inputStartsOf(floorTo(to - 1, evaluator.window.everyMs))[1];
  }
}
