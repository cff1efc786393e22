import type { Query } from "../../../core/folds/query-set.ts";
import type { PublishedResult } from "../../../core/protocol/data/result.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { floorTo, never } from "../../../core/protocol/time.ts";
import { firstEndingAfter } from "../../../core/windows/bounds.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import { Throttle } from "../budgets/throttle.ts";
import type { ResultBuilder } from "./result-builder.ts";
import type { TurnContext } from "./turn-context.ts";

/** Beside the current window, others are announced only until a round has taken so many steps. */
const roundStepsMax = 1_000_000;

/** One query's windows that have not closed: which of them subscribers are owed, and which one is the latest. */
export class OpenResults {
  /** Starts of open windows that have changed since subscribers last heard. */
  readonly changed: Set<number>;
  readonly #query: Query;
  readonly #maker: ResultBuilder;
  readonly #pace = new Throttle();
  /** By start. It answers readers while the pace allows no new one. */
  readonly #lastMade = new Cache<PublishedResult>();
  /** Whether any pane has changed since that was made. */
  #isStale = false;
  #announcedAt = Number.NEGATIVE_INFINITY;

  constructor(query: Query, maker: ResultBuilder, changed: number[]) {
    this.#query = query;
    this.#maker = maker;
    this.changed = new Set(changed);
  }

  /** When subscribers are next owed a result. */
  dueAt(epochMs: number): number {
    return this.changed.size > 0 ? Math.max(this.#announcedAt + epochMs, this.#pace.freeAt) : never;
  }

  /** To be called whenever a pane has changed, whether or not anyone subscribes. */
  markStale(): void {
    this.#isStale = true;
  }

  /** A pane has changed. Of the open windows that hold it, notes those that end soonest, and the current one. */
  paneChanged(paneStart: number, firstOpen: number, present: number): void {
    const { window } = this.#query.plan;
    const first = Math.max(firstOpen, firstEndingAfter(window, paneStart));
    const last = Math.min(paneStart, first + (limits.openResultsMax - 1) * window.everyMs);
    for (let start = first; start <= last; start += window.everyMs) this.changed.add(start);
    const current = firstEndingAfter(window, present);
    if (current >= first && current <= paneStart) this.changed.add(current);
  }

  /** The results that are owed, earliest first. A large query gives only that of the current window, or the nearest. */
  buildDue(moment: TurnContext, stepsMax: number): { results: PublishedResult[]; steps: number } {
    const current = firstEndingAfter(this.#query.plan.window, moment.present);
    const starts = [...this.changed].sort((left, right) => left - right);
    const wanted = [
      ...starts.filter((start) => start <= current).reverse(),
      ...starts.filter((start) => start > current),
    ];
    const results: PublishedResult[] = [];
    let steps = 0;
    for (const start of wanted.slice(0, limits.openResultsMax)) {
      const made = this.#make(start, moment, stepsMax);
      steps += made.steps;
      if (made.result) results.push(made.result);
      else if (results.length === 0) return { results, steps };
      if (steps + made.steps > roundStepsMax) break;
    }
    this.#pace.spend(moment.now, steps, moment.budgets.optionalRateOf(this.#query, moment.querySet));
    this.#announcedAt = moment.now;
    this.changed.clear();
    this.#remember(results[0]!);
    return { results: results.sort((left, right) => left.start - right.start), steps };
  }

  /** The current window, or else the last one before it with readings; undefined if that is not open. */
  latest(firstOpen: number, moment: TurnContext): PublishedResult | undefined {
    const { window } = this.#query.plan;
    let start = firstEndingAfter(window, moment.present);
    if (this.#maker.stopped) return start >= firstOpen ? this.#read(start, moment) : undefined;
    while (start >= firstOpen) {
      const result = this.#read(start, moment);
      if (!result.empty) return result;
      const pane = this.#maker.paneIn(moment, firstOpen, start, true);
      if (pane === undefined) return undefined;
      start = floorTo(pane, window.everyMs);
    }
    return undefined;
  }

  /** Any window as it stands, if it has readings. */
  peek(start: number, moment: TurnContext): PublishedResult | undefined {
    const result = this.#read(start, moment);
    return result.empty && !this.#maker.stopped ? undefined : result;
  }

  /** For a reader, who may ask as often as it likes. */
  #read(start: number, moment: TurnContext): PublishedResult {
    const waits = moment.now < this.#pace.freeAt && !this.#maker.stopped;
    const kept = waits ? this.#lastMade.get(String(start)) : undefined;
    // The reader may be a new subscriber, who would hear nothing of the changes that this lacks.
    if (kept && this.#isStale) this.changed.add(start);
    if (kept) return kept;
    const { result, steps } = this.#make(start, moment, never);
    if (!result!.empty) {
      this.#pace.spend(moment.now, steps, moment.budgets.optionalRateOf(this.#query, moment.querySet));
      this.#remember(result!);
    }
    return result!;
  }

  #make(start: number, moment: TurnContext, stepsMax: number) {
    return this.#maker.build({ start, revision: 0, complete: !moment.missesLeaf(start, never), stepsMax }, moment);
  }

  #remember(result: PublishedResult): void {
    this.#isStale = false;
    this.#lastMade.clear();
    this.#lastMade.set(String(result.start), result, 2 * result.json.length);
  }
}
