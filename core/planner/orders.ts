/** Lists the join orders of a branch. Each is priced as it is built, from the prices of its two sides. */
import type { CostSpace } from "../cost-space/space.ts";
import { limits } from "../protocol/limits.ts";
import type { Host } from "../protocol/regions.ts";
import { type TermSet, termsIn } from "./graph.ts";
import { bestOf, leastAt } from "./merit.ts";
import type { Parts } from "./parts.ts";
import type { Pool } from "./pool.ts";
import type { Stage } from "./stage.ts";

/** One way to get a part, with its hosts still open. */
export interface Order {
  readonly parts: Parts;
  readonly set: TermSet;
  readonly rate: number;
  /** With neither of these, it is an input. */
  readonly sides?: readonly [Order, Order];
  readonly offer?: Offer;
  /** For each host of the pool, the least cost of bringing the part there, without that host's own penalty. */
  readonly costs: readonly number[];
  readonly traffic: number;
  readonly shares: number;
  /** How many of its joins are expected to pass the limit on tuples, and so to lose some. */
  readonly overflows: number;
}

/** Running joins, any of which can stand in for one that the plan would make. */
export interface Offer {
  readonly running: readonly { operator: string; host: Host }[];
  readonly own: Stage;
  readonly overflows: number;
}

/**
 * The bushy orders of all the branch's terms, with each offer both taken and left. Given `keep`, it leaves out many
 * that cannot be among that many best.
 */
export function listOrders(
  space: CostSpace,
  pool: Pool,
  parts: Parts,
  { offers, keep }: { offers?: ReadonlyMap<TermSet, Offer>; keep?: number },
): Order[] {
  const bySet = new Map<TermSet, Order[]>();
  for (const [set, splits] of parts.graph.splits) {
    const rate = parts.rateOf(set);
    const orders: Order[] = [];
    const readFrom = (hosts: readonly Host[], offer?: Offer): Order => {
      const costs = pool.hosts.map((to) => rate * Math.min(...hosts.map((host) => space.roundTripMs(host, to))));
      const [shares, overflows] = offer ? [1, offer.overflows] : [0, 0];
      return { parts, set, rate, sides: undefined, offer, costs, traffic: rate, shares, overflows };
    };
    const offer = offers?.get(set);
    if (splits.length === 0) orders.push(readFrom([parts.hostOf(termsIn(set)[0]!)]));
    if (offer)
      orders.push(
        readFrom(
          offer.running.map(({ host }) => host),
          offer,
        ),
      );

    const overflow = Number(parts.sizes.of(set).count > limits.joinRowsMax);
    for (const [leftSet, rightSet] of splits) {
      for (const left of bySet.get(leftSet)!) {
        for (const right of bySet.get(rightSet)!) {
          orders.push({
            parts,
            set,
            rate,
            sides: [left, right],
            offer: undefined,
            costs: delivered(pool, left, right, rate),
            traffic: left.traffic + right.traffic + rate,
            shares: left.shares + right.shares,
            overflows: left.overflows + right.overflows + overflow,
          });
        }
      }
    }
    bySet.set(set, set === parts.graph.all || !keep ? orders : contenders(orders, keep));
  }
  return bySet.get(parts.graph.all)!;
}

/** A way to get a part is in none of the `keep` best plans if, wherever the part is wanted, that many ways beat it. */
function contenders(orders: readonly Order[], keep: number): Order[] {
  const whole = fewestOverflows(orders);
  if (whole.length <= keep) return whole;
  const kept = new Set<Order>();
  for (const to of whole[0]!.costs.keys()) {
    const priced = whole.map((order) => ({
      order,
      cost: order.costs[to]!,
      traffic: order.traffic,
      shares: order.shares,
    }));
    for (const { order } of bestOf(priced, keep)) kept.add(order);
  }
  return whole.filter((order) => kept.has(order));
}

/** A cheap plan is no use if its results are cut short and another's are not. */
export function fewestOverflows(orders: readonly Order[]): Order[] {
  const fewest = orders.reduce((least, { overflows }) => Math.min(least, overflows), Infinity);
  return orders.filter(({ overflows }) => overflows === fewest);
}

/** The order with the hosts at which it costs `costs[to]`. */
export function stageOf(space: CostSpace, pool: Pool, { parts, set, rate, sides, offer }: Order, to: number): Stage {
  if (offer) {
    const { running, own } = offer;
    const { operator, host } = running[leastAt(running.map(({ host }) => space.roundTripMs(host, pool.hosts[to]!)))]!;
    return { ...own, join: { ...own.join!, shared: { operator, host } } };
  }
  const stage: Stage = { ...parts.partOf(set), rate };
  if (!sides) return stage;
  const at = leastAt(pool.roundTripsMs[to]!.map((ms, from) => joinCost(pool, ...sides, rate, from) + rate * ms));
  stage.join = {
    sides: [stageOf(space, pool, sides[0], at), stageOf(space, pool, sides[1], at)],
    signature: parts.signatureOf(set),
    host: pool.hosts[at]!,
  };
  return stage;
}

function joinCost({ penaltiesMs }: Pool, left: Order, right: Order, rate: number, at: number): number {
  return left.costs[at]! + right.costs[at]! + (left.rate + right.rate + rate) * penaltiesMs[at]!;
}

/** The `costs` of a join. This is the planner's innermost loop. */
function delivered(pool: Pool, left: Order, right: Order, rate: number): number[] {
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
