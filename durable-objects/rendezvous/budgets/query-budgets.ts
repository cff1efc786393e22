import type { Query, QuerySet } from "../../../core/folds/query-set.ts";
import type { Parcel } from "../../../core/protocol/data/parcel.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { Tuning } from "../../../core/protocol/metadata/settings.ts";
import { type Allowance, allowanceOf, tokenAllowance, whyStopped } from "../../../core/sql/allowance.ts";
import { stepsOf } from "../../../core/sql/cost.ts";
import type { Panes } from "../panes/panes.ts";

interface Account {
  readonly query: Query;
  /** Steps that were spent and have not yet been earned. */
  debt: number;
  /** The cost of closing the last window, spread over the time until the next one closes. */
  closing: { stepsPerMs: number; until: number };
}

/** A token's arrears are capped at this, however much it overspent. */
const arrearsMax = 60 * limits.tokenStepsPerSecond;

/**
 * Counts what each of a stream's queries costs, here and at the leaves, and says which must be stopped. A query is
 * charged what it would cost alone, whatever the cache holds, so no query can be blamed for another.
 *
 * Steps are earned with time and with readings. They pay off debts and are never saved up. Each of the admin's queries
 * earns its own. A token's queries share its earnings, and all tokens share a pool. The oldest query is paid first, so
 * newer work never takes what older work needs. Nothing is stored: an object that was idle long enough to lose its
 * memory has little to pay off.
 */
export class QueryBudgets {
  /** By the query's `since`, so new SQL gets a new account. */
  readonly #accounts = new Map<number, Account>();
  /** By token, the debt left by its queries that have ended. It comes off the overdraft of its newer queries. */
  readonly #arrears = new Map<string, { debt: number; since: number }>();
  #settledAt: number;
  /** Readings folded since `#settledAt`. */
  #readings = 0;

  constructor(now: number) {
    this.#settledAt = now;
  }

  /** Work that queries share is charged to the oldest of them. */
  chargeFolding({ manifest, panes }: Parcel, { folds }: QuerySet): void {
    const readings = manifest.reduce((sum, { after, through }) => sum + through - after, 0);
    this.#readings += readings;
    for (const { queries } of readings > 0 ? folds.values() : [])
      this.#accountOf(queries[0]!).debt += readings * stepsOf(queries[0]!.plan.cost.where);
    for (const { fold, groups, readings = groups } of panes) {
      for (const { queries } of folds.get(fold)?.paneSets ?? []) {
        const { cost } = queries[0]!.plan;
        this.#accountOf(queries[0]!).debt += readings * stepsOf(cost.fold) + groups * cost.group;
      }
    }
  }

  /** Charges one closing for each `everyMs` that passes, however many windows the query is catching up on. */
  chargeClosing(query: Query, steps: number, now: number): void {
    const { everyMs } = query.plan.window;
    this.#accountOf(query).closing = { stepsPerMs: steps / everyMs, until: now + everyMs };
  }

  /** For a query that has ended. Its debt passes to its token. */
  closeAccount({ since, startedBy }: Query): void {
    const debt = this.#accounts.get(since)?.debt ?? 0;
    this.#accounts.delete(since);
    if (startedBy === undefined || debt === 0) return;
    const arrears = this.#arrears.get(startedBy) ?? { debt: 0, since };
    this.#arrears.set(startedBy, {
      debt: Math.min(arrearsMax, arrears.debt + debt),
      since: Math.max(arrears.since, since),
    });
  }

  /** Steps a second for a query's open results, and as many for its revisions. A token's queries share theirs. */
  optionalRateOf({ startedBy }: Query, { queries }: QuerySet): number {
    const sharers = startedBy === undefined ? 1 : queries.filter((other) => other.startedBy === startedBy).length;
    return allowanceOf(startedBy).stepsPerSecond / 2 / sharers;
  }

  /** The queries that must be stopped, each with the reason. */
  overBudget(now: number, { queries, presence }: QuerySet, panes: Panes, clock: Tuning["clock"]): Map<Query, string> {
    const running = queries.filter(({ stopped }) => !stopped);
    const bytesOf = (query: Query) =>
      panes.bytesOf(query) + (presence.has(query.id) ? panes.bytesOf(presence.get(query.id)!) : 0);
    this.#settle(now);
    const reasons = new Map<Query, string>();
    for (const query of running) {
      const allowance = allowanceOf(query.startedBy);
      const { cost } = query.plan;
      const account = this.#accounts.get(query.since);
      const overdraft = this.#overdraftOf(query);
      const mayOverdraw = stepsOf(cost.where) + stepsOf(cost.fold) + cost.group > allowance.stepsPerReading;
      if (bytesOf(query) > allowance.paneBytesMax) reasons.set(query, whyStopped.storage(allowance));
      else if (mayOverdraw && overdraft === 0) reasons.set(query, whyStopped.arrears);
      // A backtest runs as fast as its queries allow, so the admin's queries are held to no rate there.
      else if (!account || account.debt <= overdraft || (clock === "manual" && !allowance.isToken)) continue;
      else if (1000 * account.closing.stepsPerMs > allowance.stepsPerSecond / 4 && !mayOverdraw)
        reasons.set(query, whyStopped.closing(allowance));
      else reasons.set(query, whyStopped.folding(cost, allowance));
    }
    if (reasons.size === 0 && panes.bytes > limits.paneBytesPerStreamMax) {
      const ofTokens = running.filter(({ startedBy }) => startedBy !== undefined);
      const [largest] = (ofTokens.length > 0 ? ofTokens : running).sort(
        (left, right) => bytesOf(right) - bytesOf(left),
      );
      if (largest) reasons.set(largest, whyStopped.storage(allowanceOf(largest.startedBy)));
    }
    return reasons;
  }

  /** How far a query may run into debt. Its token's arrears can leave a new query no overdraft at all. */
  #overdraftOf({ since, startedBy }: Query): number {
    const arrears = this.#arrears.get(startedBy ?? "");
    return Math.max(0, allowanceOf(startedBy).overdraftSteps - (arrears && arrears.since < since ? arrears.debt : 0));
  }

  /** Pays debts from what has been earned since the last call. */
  #settle(now: number): void {
    const [from, readings] = [this.#settledAt, this.#readings];
    this.#settledAt = Math.max(from, now);
    this.#readings = 0;
    const earnings = ({ stepsPerSecond, stepsPerReading }: Allowance) =>
      (stepsPerSecond * (this.#settledAt - from)) / 1000 + stepsPerReading * readings;
    const leftByToken = new Map<string, number>();
    let poolLeft = limits.tokenBudgetsMax * earnings(tokenAllowance);
    const pay = (debt: number, token: string | undefined) => {
      const left = leftByToken.get(token ?? "") ?? earnings(allowanceOf(token));
      if (token === undefined) return Math.max(0, debt - left);
      const paid = Math.min(debt, left, poolLeft);
      leftByToken.set(token, left - paid);
      poolLeft -= paid;
      return debt - paid;
    };

    const accounts = [...this.#accounts.values()].sort((left, right) => left.query.since - right.query.since);
    for (const account of accounts) {
      const { query, closing } = account;
      const closingSteps = closing.stepsPerMs * Math.max(0, Math.min(now, closing.until) - from);
      account.debt = pay(account.debt + closingSteps, query.startedBy);
      if (account.debt === 0 && now >= closing.until) this.#accounts.delete(query.since);
    }
    for (const [token, arrears] of this.#arrears) {
      arrears.debt = pay(arrears.debt, token);
      if (arrears.debt === 0) this.#arrears.delete(token);
    }
  }

  #accountOf(query: Query): Account {
    if (!this.#accounts.has(query.since))
      this.#accounts.set(query.since, { query, debt: 0, closing: { stepsPerMs: 0, until: 0 } });
    return this.#accounts.get(query.since)!;
  }
}
