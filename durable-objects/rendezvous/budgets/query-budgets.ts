import type { Query, QuerySet } from "../../../core/folds/query-set.ts";
import type { Parcel } from "../../../core/protocol/data/parcel.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { Tuning } from "../../../core/protocol/metadata/settings.ts";
import { allowanceOf, whyStopped } from "../../../core/sql/allowance.ts";
import { stepsOf } from "../../../core/sql/cost.ts";
import type { Panes } from "../panes/panes.ts";
import { StepAccounts } from "./step-accounts.ts";

/**
 * Counts what each of a stream's queries costs, here and at the leaves, and says which must be stopped. It goes by what
 * a query would cost alone, never by what the cache holds, so no query can be blamed for another.
 */
export class QueryBudgets {
  readonly #budgets: StepAccounts;
  /** Since the last `review`. */
  #readings = 0;

  constructor(now: number) {
    this.#budgets = new StepAccounts(now);
  }

  /** Work that queries share is put down to the oldest of them. */
  chargeFolding({ manifest, panes }: Parcel, { folds }: QuerySet): void {
    const readings = manifest.reduce((sum, { after, through }) => sum + through - after, 0);
    this.#readings += readings;
    for (const { queries } of readings > 0 ? folds.values() : [])
      this.#budgets.spend(queries[0]!, readings * stepsOf(queries[0]!.plan.cost.where));
    for (const { fold, groups, readings = groups } of panes) {
      for (const { queries } of folds.get(fold)?.paneSets ?? []) {
        const { cost } = queries[0]!.plan;
        this.#budgets.spend(queries[0]!, readings * stepsOf(cost.fold) + groups * cost.group);
      }
    }
  }

  chargeClosing(query: Query, steps: number, now: number): void {
    this.#budgets.spendEvery(query, steps, query.plan.window.everyMs, now);
  }

  closeAccount(query: Query): void {
    this.#budgets.close(query);
  }

  /** The steps a second for a query's open results, and as many for its revisions. A token's queries share theirs. */
  optionalRateOf({ startedBy }: Query, { queries }: QuerySet): number {
    const sharers = startedBy === undefined ? 1 : queries.filter((other) => other.startedBy === startedBy).length;
    return allowanceOf(startedBy).stepsPerSecond / 2 / sharers;
  }

  /** The queries that must be stopped, each with the reason. */
  overBudget(now: number, { queries }: QuerySet, panes: Panes, clock: Tuning["clock"]): Map<Query, string> {
    const running = queries.filter(({ stopped }) => !stopped);
    const overdrawn = new Set(this.#budgets.settle(now, this.#readings).map(({ since }) => since));
    this.#readings = 0;
    const reasons = new Map<Query, string>();
    for (const query of running) {
      const allowance = allowanceOf(query.startedBy);
      const { cost } = query.plan;
      const mayOverdraw = stepsOf(cost.where) + stepsOf(cost.fold) + cost.group > allowance.stepsPerReading;
      if (panes.bytesOf(query) > allowance.paneBytesMax) reasons.set(query, whyStopped.storage(allowance));
      else if (mayOverdraw && this.#budgets.overdraftOf(query) === 0) reasons.set(query, whyStopped.arrears);
      // A backtest goes as fast as its queries allow, so the admin's have no rate to keep to.
      else if (!overdrawn.has(query.since) || (clock === "manual" && !allowance.isToken)) continue;
      else if (this.#budgets.recurringRateOf(query) > allowance.stepsPerSecond / 4 && !mayOverdraw)
        reasons.set(query, whyStopped.closing(allowance));
      else reasons.set(query, whyStopped.folding(cost, allowance));
    }
    if (reasons.size === 0 && panes.bytes > limits.paneBytesPerStreamMax) {
      const ofTokens = running.filter(({ startedBy }) => startedBy !== undefined);
      const [largest] = (ofTokens.length > 0 ? ofTokens : running).sort(
        (left, right) => panes.bytesOf(right) - panes.bytesOf(left),
      );
      if (largest) reasons.set(largest, whyStopped.storage(allowanceOf(largest.startedBy)));
    }
    return reasons;
  }
}
