import { tolerance } from "../../cost-space/placement/choose-hosts.ts";

/** What plans are compared by, in this order. */
export interface PlanCost {
  readonly cost: number;
  /** Σ rate over the links that the plan adds, however short. */
  readonly traffic: number;
  /** How many running joins it reuses; more is better. */
  readonly shares: number;
}

/** Below zero if `left` is better. */
export function byPlanCost(left: PlanCost, right: PlanCost): number {
  return difference(left.cost, right.cost) || difference(left.traffic, right.traffic) || right.shares - left.shares;
}

/** The best `count` items, best first; ties go to the earlier. Quicker than sorting them all. */
export function bestOf<Item extends PlanCost>(items: Iterable<Item>, count: number): Item[] {
  const best: Item[] = [];
  for (const item of items) {
    let place = best.length;
    while (place > 0 && byPlanCost(item, best[place - 1]!) < 0) place--;
    if (place === count) continue;
    best.splice(place, 0, item);
    if (best.length > count) best.pop();
  }
  return best;
}

function difference(left: number, right: number): number {
  return Math.abs(left - right) <= tolerance * Math.min(left, right) ? 0 : left - right;
}
