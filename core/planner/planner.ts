/** Plan generation and placement as one choice (after Pietzuch et al.): the plan with the least Σ rate × latency. */

import { describePlan } from "./describe.ts";
import { resultRate } from "./estimate/result-rate.ts";
import type { Layout, PhysicalPlan, PlanningProblem } from "./physical-plan.ts";
import { type HostPool, hostPoolOf } from "./search/host-pool.ts";
import { fewestOverflows, type JoinOrder, listJoinOrders, stageOf } from "./search/join-orders.ts";
import { offersOf, type ReusableJoins, reusableJoinsFinder, sharesUnfiltered } from "./search/join-reuse.ts";
import { placeLayout } from "./search/layout.ts";
import { bestOf, byPlanCost, type PlanCost } from "./search/plan-cost.ts";
import { Ranking } from "./search/ranking.ts";
import { Subplans } from "./search/subplans.ts";

/**
 * The default for `PlanningProblem.radiusMs`. In `npm run sim -- planner` a wider radius only lowers the cost, and
 * takes no more time, so this one spans any two hosting regions.
 */
export const reuseRadiusMs = 300;

/** How many of the plans that are cheapest on the host pool go to the placement solver. */
const finalistsMax = 6;

/** Deterministic. `inputs` must have every input of the plan, and the network map or `policy.also` must have a host. */
export function planQuery(problem: PlanningProblem): PhysicalPlan {
  const { plan, inputs } = problem;
  const { pool, rate, orders } = listPlans(problem);
  const ranking = new Ranking(problem, pool, rate, orders);
  const ranked = orders.flatMap((each) => bestOf(ranking.rank(each), finalistsMax));

  // A union's best plan is ranked once for each branch, and a self-join has orders that differ only in its aliases.
  const drafts = new Set<string>();
  const finalists = new Map<string, Layout & PlanCost & { description: string }>();
  for (const each of ranked.sort(byPlanCost)) {
    if (finalists.size === finalistsMax) break;
    const stages = ranking.ordersOf(each).map((order) => stageOf(pool, order, each.at));
    const draft = { host: pool.hosts[each.at]!, stages, rate };
    if (drafts.size === drafts.add(describePlan(plan, draft)).size) continue;
    const layout = placeLayout(problem, draft);
    const description = describePlan(plan, layout);
    if (finalists.has(description)) continue;
    finalists.set(description, { ...layout, description, traffic: each.traffic, shares: each.shares });
  }

  const [best, ...losers] = [...finalists.values()].sort(byPlanCost);
  const { host, stages, description, cost } = best!;
  return {
    host,
    stages,
    description,
    cost,
    rate,
    measured: plan.branches.every(({ terms }) => terms.every(({ input }) => inputs.get(input)!.sample !== null)),
    // Counts the best plan, and those that differ from it in one branch.
    considered: orders.reduce((total, each) => total + each.length - 1, 1),
    losers: losers.map(({ description, cost }) => ({ description, cost })),
  };
}

/** A branch with its filters either pushed down to the inputs, or left to the query's own operator. */
interface BranchVariant {
  subplans: Subplans;
  reusable: ReusableJoins;
}

/** The candidate orders of each branch, priced on one pool, and the rate of the query's results. */
function listPlans(problem: PlanningProblem): { pool: HostPool; rate: number; orders: JoinOrder[][] } {
  const { plan } = problem;
  const reusableJoinsOf = reusableJoinsFinder(problem);
  const branches = plan.branches.map((_, index) => {
    const [pushed, lifted] = [new Subplans(problem, index, true), new Subplans(problem, index, false)];
    const variants: BranchVariant[] = [{ subplans: pushed, reusable: reusableJoinsOf(pushed) }];
    // Not pushing a filter down only adds traffic, unless it lets a join be shared.
    const reusable = lifted.hasFilter(lifted.graph.all) ? reusableJoinsOf(lifted) : undefined;
    if (reusable && [...reusable.keys()].some((set) => lifted.hasFilter(set)))
      variants.push({ subplans: lifted, reusable });
    return variants;
  });

  const pushed = branches.map((variants) => variants[0]!.subplans);
  const branchSizes = pushed.map(({ sizes, graph }) => sizes.of(graph.all));
  const rate = resultRate(plan, branchSizes);
  const runningHosts = branches
    .flat()
    .flatMap(({ reusable }) => [...reusable.values()].flat())
    .map(({ host }) => host);
  const pool = hostPoolOf(problem, pushed, rate, runningHosts);
  // To know where a reusable join would go, the plans that make that join are needed, so none is pruned.
  const freshOf = ({ subplans, reusable }: BranchVariant) =>
    fewestOverflows(listJoinOrders(pool, subplans, reusable.size > 0 ? {} : { keep: finalistsMax }));
  const fresh = branches.map((variants) => freshOf(variants[0]!));
  if (runningHosts.length === 0) return { pool, rate, orders: fresh };

  const ranking = new Ranking(problem, pool, rate, fresh);
  const orders = branches.map((variants) =>
    variants.flatMap(({ subplans, reusable }) => {
      const own = subplans.filtered ? fresh[subplans.index]! : freshOf({ subplans, reusable });
      const offers = offersOf(problem, pool, reusable, ranking.rank(own));
      const listed = offers.size > 0 ? listJoinOrders(pool, subplans, { offers, keep: finalistsMax }) : own;
      return subplans.filtered ? listed : listed.filter(sharesUnfiltered);
    }),
  );
  return { pool, rate, orders: orders.map(fewestOverflows) };
}
