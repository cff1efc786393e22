import { limits } from "../../../core/protocol/limits.ts";
import type { InstalledQuery } from "../../../core/protocol/metadata/directory.ts";
import { type Allowance, allowanceOf, tokenAllowance } from "../../../core/sql/allowance.ts";

/** A query goes by its `since`, so new SQL has a new account. */
type Spender = Pick<InstalledQuery, "since" | "startedBy">;

interface Account {
  readonly spender: Spender;
  /** Steps taken and not yet earned. */
  debt: number;
  /** Work that recurs, spread over its period. */
  recurring: { stepsPerMs: number; until: number };
}

/** A token is not held to more than this, however much it overspent. */
const arrearsMax = 60 * limits.tokenStepsPerSecond;

/**
 * Holds work to its allowance. Steps are earned with time and with readings, and go to pay debts; they are not saved up.
 * Each spender of the admin's earns its own. Those of a token share its earnings, and all tokens a pool, in each case
 * oldest first, so that newer work never takes what older work needs. It is kept in memory only: an object that has
 * been idle long enough to lose that has little to pay off.
 */
export class StepAccounts {
  readonly #accounts = new Map<number, Account>();
  /** By token, the debts of its spenders that have ended. Those that are newer have that much less overdraft. */
  readonly #arrears = new Map<string, { debt: number; since: number }>();
  #settledAt: number;

  constructor(now: number) {
    this.#settledAt = now;
  }

  spend(spender: Spender, steps: number): void {
    this.#accountOf(spender).debt += steps;
  }

  /** For work that comes once in each period, however many periods are being caught up on. */
  spendEvery(spender: Spender, steps: number, periodMs: number, now: number): void {
    this.#accountOf(spender).recurring = { stepsPerMs: steps / periodMs, until: now + periodMs };
  }

  /** The steps a second that a spender's recurring work takes. */
  recurringRateOf({ since }: Spender): number {
    return 1000 * (this.#accounts.get(since)?.recurring.stepsPerMs ?? 0);
  }

  /** None is left to a newcomer whose token has yet to make up for work that was stopped. */
  overdraftOf({ since, startedBy }: Spender): number {
    const arrears = this.#arrears.get(startedBy ?? "");
    return Math.max(0, allowanceOf(startedBy).overdraftSteps - (arrears && arrears.since < since ? arrears.debt : 0));
  }

  /** Pays debts from what has been earned since the last call, and returns those that are past their overdraft. */
  settle(now: number, readings: number): Spender[] {
    const from = this.#settledAt;
    this.#settledAt = Math.max(from, now);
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

    const accounts = [...this.#accounts.values()].sort((left, right) => left.spender.since - right.spender.since);
    for (const account of accounts) {
      const { spender, recurring } = account;
      const recurred = recurring.stepsPerMs * Math.max(0, Math.min(now, recurring.until) - from);
      account.debt = pay(account.debt + recurred, spender.startedBy);
      if (account.debt === 0 && now >= recurring.until) this.#accounts.delete(spender.since);
    }
    for (const [token, arrears] of this.#arrears) {
      arrears.debt = pay(arrears.debt, token);
      if (arrears.debt === 0) this.#arrears.delete(token);
    }
    return accounts.filter(({ spender, debt }) => debt > this.overdraftOf(spender)).map(({ spender }) => spender);
  }

  /** A spender has ended, and leaves its debt to its token. */
  close({ since, startedBy }: Spender): void {
    const debt = this.#accounts.get(since)?.debt ?? 0;
    this.#accounts.delete(since);
    if (startedBy === undefined || debt === 0) return;
    const arrears = this.#arrears.get(startedBy) ?? { debt: 0, since };
    this.#arrears.set(startedBy, {
      debt: Math.min(arrearsMax, arrears.debt + debt),
      since: Math.max(arrears.since, since),
    });
  }

  #accountOf(spender: Spender): Account {
    if (!this.#accounts.has(spender.since))
      this.#accounts.set(spender.since, { spender, debt: 0, recurring: { stepsPerMs: 0, until: 0 } });
    return this.#accounts.get(spender.since)!;
  }
}
