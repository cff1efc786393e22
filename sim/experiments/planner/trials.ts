import type { NetworkMap } from "../../../core/cost-space/network-map.ts";
import { CostSpace } from "../../../core/cost-space/space.ts";
import { planQuery } from "../../../core/planner/planner.ts";
import { locationsOf } from "../placement/trials.ts";
import { costRatios } from "../support/cost-ratios.ts";
import { bySolver, everySplit, exhaustive, leastTraffic, treesOf } from "./rivals.ts";
import { Truth } from "./truth.ts";
import { drawInputs, drawJoin, problemOf } from "./workload.ts";

export type Method = "first" | "firstBest" | "planner" | "unpruned" | "firstCoordinates" | "plannerCoordinates";

/** Each method's true cost ÷ the optimum, for one join. */
export type Trial = Record<Method, number>;

/** Plans random joins of `termCount` inputs by every method. */
export function runTrials(networkMap: NetworkMap, termCount: number, trials: number, seed: number): Trial[] {
  const hosts = networkMap.hosts.map(({ location }) => location);
  const optimumOf = exhaustive(CostSpace.of(networkMap));
  return costRatios(networkMap, trials, seed, (random, { space, estimated }) => {
    const inputs = drawInputs(termCount, 500, hosts, random);
    const problem = problemOf(drawJoin(inputs, random), inputs, random.pick(locationsOf(networkMap)), space);
    const truth = new Truth(problem);
    const costs = () => {
      const first = leastTraffic(truth);
      const listed = treesOf(truth.graph.all, (set) => truth.graph.splits.get(set)!);
      return {
        first: bySolver(space, space, truth, [first]),
        firstBest: optimumOf(truth, (set) => [first.get(set)!]),
        planner: truth.score(space, planQuery(problem)).cost,
        unpruned: bySolver(space, space, truth, listed),
        firstCoordinates: bySolver(space, estimated, truth, [first]),
        plannerCoordinates: truth.score(space, planQuery({ ...problem, space: estimated })).cost,
      };
    };
    return { optimum: optimumOf(truth, everySplit), costs };
  });
}
