import type { Item } from "../../core/protocol/delivery.ts";
import { limits } from "../../core/protocol/limits.ts";
import { allowanceOf, whyStopped } from "../../core/sql/allowance.ts";
import type { Cost } from "../../core/sql/cost.ts";
import { Cache } from "../kit/cache.ts";
import { type Failure, tooExpensive } from "../kit/failure.ts";
import { weigh } from "../kit/weight.ts";
import type { View } from "./views.ts";

/** Some work that a view is about to do on an item. */
export interface Charge {
  work: "match" | "render";
  item: Item;
  /** All the readings or result rows in the item, however few the view wants. */
  rows: number;
  steps: number;
  /** Names the part of the SQL to blame. */
  cost: Cost;
}

interface Debt {
  steps: number;
  at: number;
}

/**
 * Holds the work on views to a budget. All the views of an issued token share one, and each of the admin's has its
 * own. Every item brings some free steps for each of its rows; more than that is a debt, which time pays off.
 */
export class ViewBudgets {
  readonly #now: () => number;
  readonly #stop: (view: View, failure: Failure) => void;
  /** For each item, the free steps that each payer has left, and the work that has been paid for. */
  readonly #items = new WeakMap<Item, { free: Map<string, number>; paid: Set<string> }>();
  readonly #debts = new Cache<Debt>();

  constructor(now: () => number, stop: (view: View, failure: Failure) => void) {
    this.#now = now;
    this.#stop = stop;
  }

  /** False if the view cannot afford the work. It has then been stopped, and its payer's other views lose nothing. */
  pay(view: View, { work, item, rows, steps, cost }: Charge): boolean {
    if (!this.#items.has(item)) this.#items.set(item, { free: new Map(), paid: new Set() });
    const { free, paid } = this.#items.get(item)!;
    // A slow client has the frames made again, which must not stop the view for everyone.
    if (paid.has(`${view.id} ${work}`)) return true;
    const payer = view.startedBy ?? view.id;
    const allowance = allowanceOf(view.startedBy);
    const perRow = item.type === "readings" ? allowance.stepsPerReading : limits.freeRowSteps;
    const freeSteps = free.get(payer) ?? rows * perRow;
    if (steps > freeSteps) {
      const now = this.#now();
      const { steps: owed, at } = this.#debts.get(payer) ?? { steps: 0, at: now };
      const debt = { steps: Math.max(0, owed - (allowance.stepsPerSecond * (now - at)) / 1000), at: now };
      debt.steps += steps - freeSteps;
      if (debt.steps > allowance.overdraftSteps) {
        this.#stop(view, tooExpensive(whyStopped.subscription(cost, allowance)));
        return false;
      }
      this.#debts.set(payer, debt, weigh(payer, debt));
    }
    free.set(payer, Math.max(0, freeSteps - steps));
    paid.add(`${view.id} ${work}`);
    return true;
  }
}
