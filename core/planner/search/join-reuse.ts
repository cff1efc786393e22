/** Multi-query reuse: which running joins a branch may read in place of its own. */

import { append } from "../../lists.ts";
import type { PlanningProblem } from "../physical-plan.ts";
import type { Stage } from "../stage.ts";
import type { HostPool } from "./host-pool.ts";
import type { TermSet } from "./join-graph.ts";
import { type JoinOrder, type PricedOrder, type ReuseOffer, stageOf } from "./join-orders.ts";
import { byPlanCost } from "./plan-cost.ts";
import type { Subplans } from "./subplans.ts";

/** The running joins that give the tuples of each set of terms. Sets with none are absent. */
export type ReusableJoins = ReadonlyMap<TermSet, PlanningProblem["running"]>;

/** Leaves out joins on hosts that the policy avoids. */
export function reusableJoinsFinder({ running, policy }: PlanningProblem): (subplans: Subplans) => ReusableJoins {
  const bySignature = new Map<string, PlanningProblem["running"][number][]>();
  for (const each of running) if (!policy.avoid?.(each.host)) append(bySignature, each.signature, each);
  return (subplans) => {
    const reusable = new Map<TermSet, PlanningProblem["running"]>();
    if (bySignature.size === 0) return reusable;
    for (const [set, splits] of subplans.graph.splits) {
      const found = splits.length > 0 && bySignature.get(subplans.signatureOf(set));
      if (found) reusable.set(set, found);
    }
    return reusable;
  };
}

/**
 * Offers the `reusable` joins that are within `radiusMs` of where the join would otherwise go. That host is taken from
 * the best of the `fresh` plans (those that reuse nothing) that makes the join.
 */
export function offersOf(
  { space, radiusMs }: PlanningProblem,
  pool: HostPool,
  reusable: ReusableJoins,
  fresh: readonly PricedOrder[],
): Map<TermSet, ReuseOffer> {
  const offers = new Map<TermSet, ReuseOffer>();
  const sorted = reusable.size > 0 ? fresh.toSorted(byPlanCost) : [];
  for (const [set, all] of reusable) {
    const best = sorted.find(({ order }) => within(order, set));
    if (!best) continue;
    let [order, own]: [JoinOrder, Stage] = [best.order, stageOf(pool, best.order, best.at)];
    while (order.set !== set) {
      const side = order.sides![0].set & set ? 0 : 1;
      [order, own] = [order.sides![side], own.join!.sides[side]];
    }
    const running = all.filter(({ host }) => space.roundTripMs(host, own.join!.host) <= radiusMs);
    if (running.length > 0) offers.set(set, { running, own, overflows: order.overflows });
  }
  return offers;
}

/** Whether an order reuses a join that it could not reuse if its filters were pushed down. */
export function sharesUnfiltered({ subplans, set, sides, offer }: JoinOrder): boolean {
  return offer ? subplans.hasFilter(set) : (sides?.some(sharesUnfiltered) ?? false);
}

function within(order: JoinOrder, set: TermSet): boolean {
  if ((order.set & set) !== set) return false;
  return order.set === set || within(order.sides![0], set) || within(order.sides![1], set);
}
