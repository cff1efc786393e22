import type { PlanningProblem } from "../physical-plan.ts";
import type { HostPool } from "./host-pool.ts";
import type { JoinOrder } from "./join-orders.ts";
import { bestOf, byPlanCost, type PlanCost } from "./plan-cost.ts";

/** The best whole plan in which one branch has this order. */
export interface Ranked extends PlanCost {
  readonly order: JoinOrder;
  /** The place in the pool of the query's own operator. */
  readonly at: number;
}

/** A host for the query's own operator, with the best plan there. */
interface Root extends PlanCost {
  readonly at: number;
  readonly penaltyMs: number;
  readonly branches: readonly Ranked[];
}

/**
 * Branches meet only at the query's own operator. Given its host, each has a best order whatever the others do, so
 * a union's plans need not be multiplied out.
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
      const alone = (order: JoinOrder): Ranked => {
        return {
          order,
          at,
          cost: order.costs[at]! + order.rate * penaltyMs,
          traffic: order.traffic,
          shares: order.shares,
        };
      };
      const branches = orders.map((each) => bestOf(each.map(alone), 1)[0]!);
      const sum = (figure: keyof PlanCost) => branches.reduce((total, branch) => total + branch[figure], 0);
      const cost = sum("cost") + rate * (space.roundTripMs(host, consumer) + penaltyMs);
      return [{ at, penaltyMs, branches, cost, traffic: sum("traffic") + rate, shares: sum("shares") }];
    });
  }

  rank(order: JoinOrder): Ranked {
    let best: Ranked | undefined;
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

  /** An order for every branch. */
  ordersOf({ order, at }: Ranked): JoinOrder[] {
    const { branches } = this.#roots.find((root) => root.at === at)!;
    return branches.map((best) => best.order).with(order.subplans.index, order);
  }
}
