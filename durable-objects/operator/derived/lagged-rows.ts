import { overlapsAny, type Spans, type TimeSpan } from "../../../core/archive/spans.ts";
import { append } from "../../../core/lists.ts";
import type { EarlierRows } from "../../../core/planner/execute/window-evaluator.ts";
import { mayLackRows } from "../../../core/protocol/data/result.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { Recalled, WindowRows } from "../../../core/protocol/messages/operators.ts";
import { earliestMs } from "../../../core/protocol/time.ts";
import { OverBudget, StepMeter } from "../../../core/sql/cost.ts";
import type { Lag, Tuple } from "../../../core/sql/plan/derived/plan.ts";
import type { Row } from "../../../core/sql/plan/plan.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { type LaggedWindow, LagIndex } from "./lag-index.ts";
import { merge, Unread } from "./unread.ts";

export interface LagState {
  /** The starts of the input windows that the index may lack, or have an old revision of. */
  unread: Spans;
  /** The input's history has been read once. No result is made before that, so none needs a revision. */
  read: boolean;
  bytes: number;
  /** Windows that start before this time have been dropped, and are not stored again. */
  keptFrom: number;
  /** The starts of the windows that lack some rows, or that were dropped or had expired by `lostAt`. */
  lost: Spans;
  lostAt: number;
}

export const newLagState = (): LagState => ({
  unread: [],
  read: false,
  bytes: 0,
  keptFrom: earliestMs,
  lost: [],
  lostAt: earliestMs,
});

/** The columns that a query reads with LAG, for the whole of its input's history. */
export class LaggedRows implements EarlierRows {
  readonly unread: Unread;
  readonly #lag: Lag;
  readonly #state: LagState;
  readonly #index: LagIndex;

  constructor(records: Records, lag: Lag, state: LagState) {
    this.#lag = lag;
    this.#state = state;
    this.#index = new LagIndex(records, state);
    this.unread = new Unread(state);
  }

  get lostAt(): number {
    return this.#state.lostAt;
  }

  /** `stored` holds the starts of the windows in the input's history. */
  begin(stored: TimeSpan | null): void {
    if (stored) this.unread.mark([stored]);
    this.#state.read = !this.unread.any;
  }

  /** Stores a closed window, unless it has a later revision. Returns the starts of the later windows that this changes. */
  take({ start, revision, complete, empty, emptied, flags, json }: WindowRows, now: number): TimeSpan[] {
    const [lag, state] = [this.#lag, this.#state];
    const held = this.#index.get(start);
    if (start < state.keptFrom || (held ? revision <= held.revision : empty && !emptied)) return [];
    const tuples: Tuple[] = empty ? [] : JSON.parse(json);
    const rows = new Map(tuples.map(([row]) => [lag.groupOf(row!), lag.valuesOf(row!)]));
    const window = { revision, complete, cameAt: now, rows };
    this.#index.set(start, window);
    if (mayLackRows(flags)) state.lost = merge(state.lost, [{ from: start, to: start + 1 }]);
    const changed = state.read ? this.#readersOf(start, changedGroups(held, window)) : [];
    this.#dropWhile(() => state.bytes > limits.lagBytesMax, now);
    return changed;
  }

  /** Called once the windows of a reply to `recall` have been taken. It covered the starts before `to`. */
  endRead({ from, lost, lostAt }: Pick<Recalled, "from" | "lost" | "lostAt">, to: number): void {
    const state = this.#state;
    if (lost.length > 0)
      Object.assign(state, { lost: merge(state.lost, lost), lostAt: Math.max(state.lostAt, lostAt) });
    this.unread.endRead({ from, to });
    this.unread.takeBefore(state.keptFrom);
    state.read ||= !this.unread.any;
  }

  /** Keeps a window no longer than the input keeps its results. */
  expire(retentionMs: number, now: number): void {
    this.#dropWhile(({ cameAt }) => cameAt + retentionMs <= now, now);
  }

  addTo(rows: readonly Row[], start: number, meter: StepMeter): { complete: boolean; lacks: boolean } {
    const lag = this.#lag;
    const byGroup = new Map<string, Row[]>();
    for (const row of rows) append(byGroup, lag.groupOf(row), row);
    let [complete, short, oldest] = [true, byGroup.size, start];
    for (const step of this.#index.walk(start, byGroup.keys(), "earlier", lag.depth, meter)) {
      for (const row of byGroup.get(step.group)!)
        lag.give(row, step.rank, step.start, step.window.rows.get(step.group)!);
      complete &&= step.window.complete;
      oldest = step.start;
      if (step.rank === lag.depth) short--;
    }
    const reach = { from: short > 0 ? earliestMs : oldest + 1, to: start };
    return { complete, lacks: rows.length > 0 && overlapsAny(this.#state.lost, reach) };
  }

  clear(): void {
    this.#index.clear();
    Object.assign(this.#state, newLagState());
  }

  /** The later windows in which LAG reaches back to these groups' rows. All of them, if that is too much to work out. */
  #readersOf(start: number, groups: readonly string[]): TimeSpan[] {
    const starts = new Set<number>();
    try {
      for (const step of this.#index.walk(
        start,
        groups,
        "later",
        this.#lag.depth,
        new StepMeter(limits.resultStepsMax),
      ))
        starts.add(step.start);
    } catch (error) {
      if (!(error instanceof OverBudget)) throw error;
      return [{ from: start + 1, to: this.#index.lastStart! + 1 }];
    }
    return [...starts].map((from) => ({ from, to: from + 1 }));
  }

  #dropWhile(isDue: (oldest: LaggedWindow) => boolean, now: number): void {
    const state = this.#state;
    for (let start = this.#index.firstStart; start !== undefined; start = this.#index.firstStart) {
      if (!isDue(this.#index.get(start)!)) return;
      this.#index.set(start, undefined);
      const keptFrom = start + 1;
      Object.assign(state, { keptFrom, lost: merge(state.lost, [{ from: earliestMs, to: keptFrom }]), lostAt: now });
    }
  }
}

function changedGroups(held: LaggedWindow | undefined, { rows, complete }: LaggedWindow): string[] {
  const groups = [...new Set([...rows.keys(), ...(held?.rows.keys() ?? [])])];
  if (held?.complete !== complete) return groups;
  return groups.filter((group) => JSON.stringify(held.rows.get(group)) !== JSON.stringify(rows.get(group)));
}
