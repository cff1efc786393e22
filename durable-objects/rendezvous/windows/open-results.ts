import type { Query } from "../../../core/folds/query-set.ts";
import type { PublishedResult } from "../../../core/protocol/data/result.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { never } from "../../../core/protocol/time.ts";
import type { Moves } from "../../../core/series/moves.ts";
import { endOfWindow, firstEndingAfter, lastStartBy, startAfter } from "../../../core/windows/bounds.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import { Throttle } from "../budgets/throttle.ts";
import type { ResultBuilder } from "./result-builder.ts";
import type { TurnContext } from "./turn-context.ts";

/** After its first window, a round of open results goes on only within this many steps. */
const roundStepsMax = 1_000_000;

/** Builds the results of one query's open windows, for subscribers and for reads, at a throttled rate. */
export class OpenResults {
  /** Starts of the open windows that have changed since they were last published. */
  readonly changed: Set<number>;
  /** Whether any pane has changed since `#lastBuilt` was built. The owner sets it, even with no subscriber. */
  isStale = false;
  /** Of the last result that was built and had any. */
  moves: Moves = {};
  readonly #query: Query;
  readonly #builder: ResultBuilder;
  readonly #throttle = new Throttle();
  /** The last result built, by its start. Reads get it while the throttle allows no new one. */
  readonly #lastBuilt = new Cache<PublishedResult>();
  #publishedAt = Number.NEGATIVE_INFINITY;

  constructor(query: Query, builder: ResultBuilder, changed: number[]) {
    this.#query = query;
    this.#builder = builder;
    this.changed = new Set(changed);
  }

  /** When the next open result is due to subscribers. */
  dueAt(epochMs: number): number {
    return this.changed.size > 0 ? Math.max(this.#publishedAt + epochMs, this.#throttle.freeAt) : never;
  }

  /** Marks as changed the open windows that hold this pane: the few that end soonest, and the current one. */
  paneChanged(paneStart: number, firstOpen: number, present: number): void {
    const { window } = this.#query.plan;
    const first = Math.max(firstOpen, firstEndingAfter(window, paneStart));
    const last = Math.min(paneStart, startAfter(window, first, limits.openResultsMax - 1));
    for (let start = first; start <= last; start = startAfter(window, start)) this.changed.add(start);
    const current = firstEndingAfter(window, present);
    if (current >= first && current <= paneStart) this.changed.add(current);
  }

  /** The changed windows' results, earliest first. A costly query gives only the current window's, or the nearest. */
  buildDue(turn: TurnContext, stepsMax: number): { results: PublishedResult[]; steps: number } {
    const current = firstEndingAfter(this.#query.plan.window, turn.present);
    const starts = [...this.changed].sort((left, right) => left - right);
    const wanted = [
      ...starts.filter((start) => start <= current).reverse(),
      ...starts.filter((start) => start > current),
    ];
    const results: PublishedResult[] = [];
    let steps = 0;
    for (const start of wanted.slice(0, limits.openResultsMax)) {
      const built = this.#build(start, turn, stepsMax);
      steps += built.steps;
      if (built.result) results.push(built.result);
      else if (results.length === 0) return { results, steps };
      if (steps + built.steps > roundStepsMax) break;
    }
    this.#publishedAt = turn.now;
    this.changed.clear();
    this.#remember(results[0]!, steps, turn);
    return { results: results.sort((left, right) => left.start - right.start), steps };
  }

  /** The current window, or else the last one before it with readings. Undefined if that window has closed. */
  latest(firstOpen: number, turn: TurnContext): PublishedResult | undefined {
    const { window } = this.#query.plan;
    let start = firstEndingAfter(window, turn.present);
    if (this.#builder.stopped) return start >= firstOpen ? this.#read(start, turn) : undefined;
    while (start >= firstOpen) {
      const result = this.#read(start, turn);
      if (!result.empty) return result;
      const pane = this.#builder.paneIn(turn, firstOpen, start, true);
      if (pane === undefined) return undefined;
      start = lastStartBy(window, pane);
    }
    return undefined;
  }

  /** The result so far of any window, if it has readings. */
  peek(start: number, turn: TurnContext): PublishedResult | undefined {
    const result = this.#read(start, turn);
    return result.empty && !this.#builder.stopped ? undefined : result;
  }

  /** Reads may come at any rate, so they share the throttle and may get the last result again. */
  #read(start: number, turn: TurnContext): PublishedResult {
    const throttled = turn.now < this.#throttle.freeAt && !this.#builder.stopped;
    const cached = throttled ? this.#lastBuilt.get(String(start)) : undefined;
    // The reader may be a new subscriber, who must still be sent the changes that the cached result lacks.
    if (cached && this.isStale) this.changed.add(start);
    if (cached) return cached;
    const { result, steps } = this.#build(start, turn, never);
    if (!result!.empty) this.#remember(result!, steps, turn);
    return result!;
  }

  #build(start: number, turn: TurnContext, stepsMax: number) {
    const complete = !turn.lacksReadings(start, endOfWindow(this.#query.plan.window, start)) && !turn.missesLeaf(start);
    const built = this.#builder.build({ start, revision: 0, complete, stepsMax }, turn);
    if (built.moves && !built.result?.empty) this.moves = built.moves;
    return built;
  }

  /** Charges the throttle for `steps`, and keeps `result` for those who read before it allows another. */
  #remember(result: PublishedResult, steps: number, turn: TurnContext): void {
    this.#throttle.spend(turn.now, steps, turn.budgets.optionalRateOf(this.#query, turn.querySet));
    this.isStale = false;
    this.#lastBuilt.clear();
    this.#lastBuilt.set(String(result.start), result, 2 * result.json.length);
  }
}
