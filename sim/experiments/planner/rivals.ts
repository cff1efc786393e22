/** Other ways to plan a join. All of them know the real rates, which the planner has to estimate. */
import { type Circuit, costOf, place } from "../../../core/cost-space/placement/solver.ts";
import type { CostSpace } from "../../../core/cost-space/space.ts";
import { type TermSet, termsIn } from "../../../core/planner/search/join-graph.ts";
import { unloaded } from "../placement/rivals.ts";
import type { Truth } from "./truth.ts";

/** A join order: the sides of each of its joins. */
export type Tree = ReadonlyMap<TermSet, readonly [TermSet, TermSet]>;
type Splits = (set: TermSet) => readonly (readonly [TermSet, TermSet])[];

/** Every way to split a set in two, including cross products. */
export const everySplit: Splits = (set) => {
  const splits: [TermSet, TermSet][] = [];
  for (let left = 1; left < set; left++)
    if ((left & set) === left && left < (set ^ left)) splits.push([left, set ^ left]);
  return splits;
};

export function treesOf(set: TermSet, splitsOf: Splits): Tree[] {
  if (termsIn(set).length === 1) return [new Map()];
  return splitsOf(set).flatMap((sides) => {
    const [lefts, rights] = sides.map((side) => treesOf(side, splitsOf));
    return lefts!.flatMap((left) => rights!.map((right): Tree => new Map([...left, ...right, [set, sides]])));
  });
}

/** What an optimiser that knows no network would choose: the order with the smallest intermediate results. */
export function leastTraffic(truth: Truth): Tree {
  const trees = treesOf(truth.graph.all, everySplit);
  const totals = trees.map((tree) => [...tree.keys()].reduce((total, set) => total + truth.rateOf(set), 0));
  return trees[totals.indexOf(Math.min(...totals))]!;
}

function circuitOf(truth: Truth, tree: Tree): Circuit<string> {
  const { all } = truth.graph;
  const link = (set: TermSet, to: string) => ({ from: String(set), to, rate: truth.rateOf(set) });
  const inputs = termsIn(all).map((term) => [String(1 << term), truth.hostOf(term)] as const);
  return {
    pinned: new Map([["consumer", truth.problem.consumer], ...inputs]),
    free: ["query", ...[...tree.keys()].map(String)],
    links: [
      { from: "query", to: "consumer", rate: truth.resultRate },
      link(all, "query"),
      ...[...tree].flatMap(([set, sides]) => sides.map((side) => link(side, String(set)))),
    ],
  };
}

/** Places each tree by the latencies in `known`, picks the cheapest by those, and returns its true cost in `space`. */
export function bySolver(space: CostSpace, known: CostSpace, truth: Truth, trees: readonly Tree[]): number {
  const best = trees
    .map((tree) => circuitOf(truth, tree))
    .map((circuit) => ({ circuit, ...place(known, circuit, unloaded) }))
    .reduce((least, each) => (each.cost < least.cost ? each : least));
  return costOf(space, best.circuit, best.hosts, unloaded);
}

/** The least cost over all hosts for every operator, and all orders made of `splitsOf`, by dynamic programming. */
export function exhaustive(space: CostSpace): (truth: Truth, splitsOf: Splits) => number {
  const hosts = space.networkMap.hosts.map(({ location }) => location);
  const from = (location: string) => Float64Array.from(hosts, (host) => space.roundTripMs(location, host));
  const roundTrips = hosts.map(from);
  return (truth, splitsOf) => {
    const known = new Map<TermSet, Float64Array>();
    const broughtToEach = (set: TermSet): Float64Array => {
      const [rate, terms] = [truth.rateOf(set), termsIn(set)];
      if (terms.length === 1) return from(truth.hostOf(terms[0]!)).map((ms) => rate * ms);
      const made = new Float64Array(hosts.length).fill(Infinity);
      for (const sides of splitsOf(set)) {
        const [left, right] = sides.map((side) => known.get(side) ?? known.set(side, broughtToEach(side)).get(side)!);
        for (const at of hosts.keys()) made[at] = Math.min(made[at]!, left![at]! + right![at]!);
      }
      return Float64Array.from(roundTrips, (row) => cheapest(made, rate, row));
    };
    return cheapest(broughtToEach(truth.graph.all), truth.resultRate, from(truth.problem.consumer));
  };
}

function cheapest(costs: Float64Array, rate: number, roundTripsMs: Float64Array): number {
  let least = Infinity;
  for (let at = 0; at < costs.length; at++) {
    const cost = costs[at]! + rate * roundTripsMs[at]!;
    if (cost < least) least = cost;
  }
  return least;
}
