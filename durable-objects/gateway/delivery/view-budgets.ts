import { type Failure, tooExpensive } from "../../../cluster/errors.ts";
import { getOrCreate } from "../../../core/lists.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { Item } from "../../../core/protocol/messages/delivery.ts";
import { type Allowance, allowanceOf, whyStopped } from "../../../core/sql/allowance.ts";
import type { Cost } from "../../../core/sql/cost.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import { weigh } from "../../../runtime/cache/weight.ts";
import type { View } from "../subscriptions/views.ts";

/** Open results may use only this share of the allowed debt. The rest is kept for items that cannot be skipped. */
const openShare = 0.25;

function debtMaxFor({ type }: Item, { overdraftSteps, readingsOverdraftSteps }: Allowance): number {
  return type === "readings" ? readingsOverdraftSteps : overdraftSteps * (type === "open" ? openShare : 1);
}

/** A piece of work that a view does on an item. */
export interface Charge {
  /** `write` is charged afterwards, when its size is known, so it is never refused. */
  work: "match" | "render" | "write";
  item: Item;
  /** All the readings or result rows in the item, however few the view wants. */
  rows: number;
  /** For work that is done in pieces, how many of the view's rows are done after this piece. */
  through?: number;
  steps: number;
  /** Identifies the part of the SQL to name in the error. */
  cost: Cost;
}

interface Gateway {
  now(): number;
  /** For each of a view's subscribers, the id of its issued token, or undefined for the admin. */
  tokensOn(view: View): Iterable<string | undefined>;
  stop(view: View, failure: Failure): void;
}

/** What has been spent on one item. */
interface ItemSpending {
  /** By payer, the free steps that are left. */
  free: Map<string, number>;
  /** By view and work, the `through` that has been paid for. */
  paid: Map<string, number>;
}

/**
 * Limits the CPU work that views cause. All the views of an issued token share one budget, and each admin view has its
 * own. Every item grants some free steps for each of its rows. Work beyond that is a debt, which decays over time.
 */
export class ViewBudgets {
  readonly #gateway: Gateway;
  readonly #spending = new WeakMap<Item, ItemSpending>();
  readonly #debts = new Cache<{ steps: number; at: number }>();
  /** The subscriber that last paid for a view, if the token that started the view could not. */
  readonly #otherPayers = new WeakMap<View, { token: string | undefined }>();

  constructor(gateway: Gateway) {
    this.#gateway = gateway;
  }

  /** False if no subscriber can afford the work. An open result is then skipped; anything else stops the view. */
  pay(view: View, charge: Charge): boolean {
    const { work, item, through = 1, cost } = charge;
    const spending = getOrCreate(this.#spending, item, (): ItemSpending => ({ free: new Map(), paid: new Map() }));
    const key = `${view.id} ${work}`;
    // Frames are made again for a slow client. Charging twice could stop the view for all its subscribers.
    if (through <= (spending.paid.get(key) ?? 0)) return true;
    const first = work === "write" ? (this.#otherPayers.get(view) ?? { token: view.startedBy }).token : view.startedBy;
    if (this.#debit(first, view, charge, spending)) {
      if (work !== "write") this.#otherPayers.delete(view);
    } else if (!this.#findOtherPayer(view, charge, spending)) {
      const reason = whyStopped.subscription(cost, allowanceOf(view.startedBy));
      if (item.type !== "open") this.#gateway.stop(view, tooExpensive(reason));
      return false;
    }
    spending.paid.set(key, through);
    return true;
  }

  /** Equal subscriptions share a view. The others must not lose it because the first token has overspent elsewhere. */
  #findOtherPayer(view: View, charge: Charge, spending: ItemSpending): boolean {
    for (const token of new Set(this.#gateway.tokensOn(view))) {
      if (token === view.startedBy || !this.#debit(token, view, charge, spending)) continue;
      this.#otherPayers.set(view, { token });
      return true;
    }
    return false;
  }

  #debit(token: string | undefined, view: View, { work, item, rows, steps }: Charge, { free }: ItemSpending): boolean {
    const payer = token ?? view.id;
    const allowance = allowanceOf(token);
    const freeSteps =
      free.get(payer) ?? rows * (item.type === "readings" ? allowance.stepsPerReading : limits.freeRowSteps);
    if (steps > freeSteps) {
      const now = this.#gateway.now();
      const { steps: owed, at } = this.#debts.get(payer) ?? { steps: 0, at: now };
      const debt = {
        steps: Math.max(0, owed - (allowance.stepsPerSecond * (now - at)) / 1000) + steps - freeSteps,
        at: now,
      };
      if (work !== "write" && debt.steps > debtMaxFor(item, allowance)) return false;
      this.#debts.set(payer, debt, weigh(payer, debt));
    }
    free.set(payer, Math.max(0, freeSteps - steps));
    return true;
  }
}
