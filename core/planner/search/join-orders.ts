/** Lists the join orders of a branch. Each is priced as it is built, from the prices of its two sides. */
import { indexOfLeast } from "../../cost-space/placement/choose-hosts.ts";
import { limits } from "../../protocol/limits.ts";
import type { Host } from "../../protocol/regions.ts";
import type { Stage } from "../stage.ts";
import type { HostPool } from "./host-pool.ts";
import { type TermSet, termsIn } from "./join-graph.ts";
import { bestOf, type PlanCost } from "./plan-cost.ts";
import type { Subplans } from "./subplans.ts";

/** One way to compute a set of terms, before hosts are chosen. */
export interface JoinOrder {
  readonly subplans: Subplans;
  readonly set: TermSet;
  readonly rate: number;
  /** With neither `sides` nor `offer`, it reads an input. */
  readonly sides?: readonly [JoinOrder, JoinOrder];
  readonly offer?: ReuseOffer;
  /** For each host of the pool, the least cost of delivering the output there, without that host's own penalty. */
  readonly costs: readonly number[];
  readonly traffic: number;
  readonly shares: number;
  /** How many of its joins are expected to pass the limit on tuples, and so to lose some. */
  readonly overflows: number;
}

/** A join order, with a cost when its output is read on one host. */
export interface PricedOrder extends PlanCost {
  readonly order: JoinOrder;
  /** The index of that host in the pool. */
  readonly at: number;
}

/** Running joins, any of which can stand in for one that the plan would make. */
export interface ReuseOffer {
  readonly running: readonly { operator: string; host: Host }[];
  readonly own: Stage;
  readonly overflows: number;
}

/**
 * The bushy join orders of all the branch's terms, with and without each reuse offer. Given `keep`, it prunes orders
 * that cannot be among the `keep` best.
 */
export function listJoinOrders(
  pool: HostPool,
  subplans: Subplans,
  { offers, keep }: { offers?: ReadonlyMap<TermSet, ReuseOffer>; keep?: number },
): JoinOrder[] {
  const bySet = new Map<TermSet, JoinOrder[]>();
  for (const [set, splits] of subplans.graph.splits) {
    const rate = subplans.rateOf(set);
    const orders: JoinOrder[] = [];
    const readFrom = (sources: readonly { host: Host }[], offer?: ReuseOffer): JoinOrder => {
      const costs = pool.hosts.map((to) => rate * Math.min(...roundTripsTo(pool, to, sources)));
      const [shares, overflows] = offer ? [1, offer.overflows] : [0, 0];
      return { subplans, set, rate, sides: undefined, offer, costs, traffic: rate, shares, overflows };
    };
    const offer = offers?.get(set);
    if (splits.length === 0) orders.push(readFrom([{ host: subplans.hostOf(termsIn(set)[0]!) }]));
    if (offer) orders.push(readFrom(offer.running, offer));

    const overflow = Number(subplans.sizes.of(set).count > limits.joinRowsMax);
    for (const [leftSet, rightSet] of splits) {
      for (const left of bySet.get(leftSet)!) {
        for (const right of bySet.get(rightSet)!) {
          orders.push({
            subplans,
            set,
            rate,
            sides: [left, right],
            offer: undefined,
            costs: deliveryCosts(pool, left, right, rate),
            traffic: left.traffic + right.traffic + rate,
            shares: left.shares + right.shares,
            overflows: left.overflows + right.overflows + overflow,
          });
        }
      }
    }
    bySet.set(set, set === subplans.graph.all || !keep ? orders : pruneOrders(orders, keep));
  }
  return bySet.get(subplans.graph.all)!;
}

/** Drops an order if `keep` others beat it on every host, since it cannot then be part of the `keep` best plans. */
function pruneOrders(orders: readonly JoinOrder[], keep: number): JoinOrder[] {
  const candidates = fewestOverflows(orders);
  if (candidates.length <= keep) return candidates;
  const kept = new Set<JoinOrder>();
  for (const to of candidates[0]!.costs.keys()) {
    for (const { order } of bestOf(priceAt(candidates, to, 0), keep)) kept.add(order);
  }
  return candidates.filter((order) => kept.has(order));
}

/** Prices each order for a reader on the pool's host `at`, whose load adds `penaltyMs` to the link. */
export function priceAt(orders: readonly JoinOrder[], at: number, penaltyMs: number): PricedOrder[] {
  return orders.map((order) => {
    const { costs, rate, traffic, shares } = order;
    return { order, at, cost: costs[at]! + rate * penaltyMs, traffic, shares };
  });
}

/** Keeps the orders with the fewest truncated joins: complete results matter more than cost. */
export function fewestOverflows(orders: readonly JoinOrder[]): JoinOrder[] {
  const fewest = orders.reduce((least, { overflows }) => Math.min(least, overflows), Infinity);
  return orders.filter(({ overflows }) => overflows === fewest);
}

/** Turns an order into a stage, choosing the hosts at which it costs `costs[to]`. */
export function stageOf(pool: HostPool, { subplans, set, rate, sides, offer }: JoinOrder, to: number): Stage {
  if (offer) {
    const { running, own } = offer;
    const { operator, host } = running[indexOfLeast(roundTripsTo(pool, pool.hosts[to]!, running))]!;
    return { ...own, join: { ...own.join!, shared: { operator, host } } };
  }
  const stage: Stage = { ...subplans.subplanOf(set), rate };
  if (!sides) return stage;
  const at = indexOfLeast(pool.roundTripsMs[to]!.map((ms, from) => joinCost(pool, ...sides, rate, from) + rate * ms));
  stage.join = {
    sides: [stageOf(pool, sides[0], at), stageOf(pool, sides[1], at)],
    signature: subplans.signatureOf(set),
    host: pool.hosts[at]!,
  };
  return stage;
}

function roundTripsTo({ space }: HostPool, to: Host, sources: readonly { host: Host }[]): number[] {
  return sources.map(({ host }) => space.roundTripMs(host, to));
}

function joinCost({ penaltiesMs }: HostPool, left: JoinOrder, right: JoinOrder, rate: number, at: number): number {
  return left.costs[at]! + right.costs[at]! + (left.rate + right.rate + rate) * penaltiesMs[at]!;
}

/** The `costs` of a join. This is the planner's innermost loop. */
function deliveryCosts(pool: HostPool, left: JoinOrder, right: JoinOrder, rate: number): number[] {
  const costs = left.costs.slice().fill(Infinity);
  for (let from = 0; from < costs.length; from++) {
    const made = joinCost(pool, left, right, rate, from);
    const roundTripsMs = pool.roundTripsMs[from]!;
    for (let to = 0; to < costs.length; to++) {
      const cost = made + rate * roundTripsMs[to]!;
      if (cost < costs[to]!) costs[to] = cost;
    }
  }
  return costs;
}
