import type { PlanningProblem } from "../physical-plan.ts";
import type { HostPool } from "./host-pool.ts";
import { type JoinOrder, type PricedOrder, priceAt } from "./join-orders.ts";
import { bestOf, byPlanCost, type PlanCost } from "./plan-cost.ts";

/** A host for the query's own operator, with the best plan there. */
interface Root extends PlanCost {
  readonly at: number;
  readonly penaltyMs: number;
  readonly branches: readonly PricedOrder[];
}

/**
 * Ranks join orders by the cost of whole plans. Branches meet only at the query's own operator. Given its host, each
 * branch has a best order whatever the others do, so their combinations need not be listed.
 */
export class Ranking {
  readonly #roots: Root[];

  /** `rate` is that of the query's results. */
  constructor(
    { space, consumer, pinned }: PlanningProblem,
    pool: HostPool,
    rate: number,
    orders: readonly (readonly JoinOrder[])[],
  ) {
    this.#roots = pool.hosts.flatMap((host, at) => {
      if (pinned !== undefined && host !== pinned) return [];
      const penaltyMs = pinned === undefined ? pool.penaltiesMs[at]! : 0;
      const branches = orders.map((each) => bestOf(priceAt(each, at, penaltyMs), 1)[0]!);
      const sum = (figure: keyof PlanCost) => branches.reduce((total, branch) => total + branch[figure], 0);
      const cost = sum("cost") + rate * (space.roundTripMs(host, consumer) + penaltyMs);
      return [{ at, penaltyMs, branches, cost, traffic: sum("traffic") + rate, shares: sum("shares") }];
    });
  }

  /** Prices each order by the best whole plan that uses it. `at` is then the host of the query's own operator. */
  rank(orders: readonly JoinOrder[]): PricedOrder[] {
    return orders.map((order) => this.#bestPlanWith(order));
  }

  #bestPlanWith(order: JoinOrder): PricedOrder {
    let best: PricedOrder | undefined;
    for (const { at, penaltyMs, branches, cost, traffic, shares } of this.#roots) {
      const replaced = branches[order.subplans.index]!;
      const ranked = {
        order,
        at,
        cost: cost - replaced.cost + order.costs[at]! + order.rate * penaltyMs,
        traffic: traffic - replaced.traffic + order.traffic,
        shares: shares - replaced.shares + order.shares,
      };
      if (!best || byPlanCost(ranked, best) < 0) best = ranked;
    }
    return best!;
  }

  /** The orders of all branches in the best plan that uses this order. */
  ordersOf({ order, at }: PricedOrder): JoinOrder[] {
    const { branches } = this.#roots.find((root) => root.at === at)!;
    return branches.map((best) => best.order).with(order.subplans.index, order);
  }
}
