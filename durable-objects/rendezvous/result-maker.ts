import { type Flag, type Published, published } from "../../core/protocol/result.ts";
import { allowanceOf, resultStepsMaxOf, whyStopped } from "../../core/sql/allowance.ts";
import { Meter, OverBudget } from "../../core/sql/cost.ts";
import type { Finished } from "../../core/sql/plan.ts";
import type { Query } from "../../core/windows/query-set.ts";
import { Assembly, type AssemblyOptions } from "./assembly.ts";
import { isDoubted } from "./doubts.ts";
import type { Moment } from "./moment.ts";

/** Reading a sketch out sorts or walks it. Each character of a result is written, stored and sent several times. */
const stepsPer = { readByte: 1 / 8, character: 1, result: 10_000 } as const;

export interface Order extends Omit<AssemblyOptions, "settledThrough"> {
  start: number;
  /** 0 for an open window. */
  revision: number;
  complete: boolean;
}

export interface Made {
  /** Undefined if the steps ran out. */
  result: Published | undefined;
  steps: number;
  /** The same without the making of blocks, which depends on what others have left in the cache. */
  ownSteps: number;
}

/** Makes one query's results from its panes, and stops the query if one of them takes more work than it is allowed. */
export class ResultMaker {
  /** Why the query is stopped, if it is. Its results then have no rows, and say so. */
  stopped: string | undefined;
  readonly #query: Query;
  readonly #missed: { oldest: number; newest: number };

  /** `missed` is the span of the readings that the stream had taken before the query existed. */
  constructor(query: Query, missed: { oldest: number; newest: number }) {
    this.stopped = query.stopped;
    this.#query = query;
    this.#missed = missed;
  }

  /** The start of its first pane in [from, to), or with `reverse` its last. */
  paneIn({ querySet, panes }: Moment, from: number, to: number, reverse = false): number | undefined {
    const set = this.stopped ? undefined : querySet.paneSets.get(this.#query.paneSet)!;
    return set && panes.starts(set, from, to, { reverse, limit: 1 })[0];
  }

  make(order: Order, moment: Moment): Made {
    const query = this.#query;
    if (this.stopped) {
      const result = this.#publish({ ...order, complete: false }, { rows: [], readingCount: 0 }, moment);
      return { result, steps: stepsPer.result, ownSteps: 0 };
    }
    // On a manual clock, readings mostly come in order of time too.
    const settledThrough = moment.clock === "wall" ? moment.horizon : moment.present;
    const set = moment.querySet.paneSets.get(query.paneSet)!;
    const assembly = new Assembly(query, set, moment.panes, { ...order, settledThrough });
    const partial = assembly.window(order.start);
    if (!partial) return { result: undefined, steps: assembly.steps, ownSteps: 0 };

    const allowance = allowanceOf(query.startedBy);
    const meter = new Meter(resultStepsMaxOf(allowance, partial.groupCount));
    try {
      meter.spend(partial.weight * stepsPer.readByte);
      // What is sure to be too much is not begun.
      meter.require(partial.groupCount * query.plan.cost.row.steps);
      const result = this.#publish(
        order,
        query.plan.finish(partial.readingCount > 0 ? partial : undefined, meter),
        moment,
      );
      const steps = meter.steps + result.json.length * stepsPer.character + stepsPer.result;
      return { result, steps: steps + assembly.steps, ownSteps: steps + assembly.windowSteps };
    } catch (error) {
      if (!(error instanceof OverBudget)) throw error;
      this.stopped = whyStopped.result(query.plan.cost, allowance);
      return { ...this.make(order, moment), steps: meter.steps + assembly.steps };
    }
  }

  #publish({ start, revision, complete }: Order, finished: Finished, { now, doubts }: Moment): Published {
    const { name, version, plan } = this.#query;
    const end = start + plan.window.lengthMs;
    const flags: Flag[] = [];
    if (start <= this.#missed.newest && end > this.#missed.oldest) flags.push("started_midway");
    if (finished.other) flags.push("overflow");
    if (finished.listCut) flags.push("list_cut");
    if (isDoubted(doubts, start, end)) flags.push("failover");
    if (this.stopped) flags.push("stopped");
    const empty = finished.readingCount === 0;
    return published({ query: name, version, start, end, complete, revision, flags, madeAt: now, empty }, finished);
  }
}
