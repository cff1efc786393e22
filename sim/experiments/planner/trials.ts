import type { NetworkMap } from "../../../core/cost-space/network-map.ts";
import { CostSpace } from "../../../core/cost-space/space.ts";
import { planQuery } from "../../../core/planner/planner.ts";
import { Random } from "../../platform/random.ts";
import { unmeasured } from "../placement/survey.ts";
import { locationsOf } from "../placement/trials.ts";
import { bySolver, everySplit, exhaustive, leastTraffic, treesOf } from "./rivals.ts";
import { Truth } from "./truth.ts";
import { drawInputs, drawJoin, problemOf } from "./workload.ts";

export type Method = "first" | "firstBest" | "planner" | "unpruned" | "firstCoordinates" | "plannerCoordinates";

/** Each method's true cost ÷ the optimum, for one join. */
export type Trial = Record<Method, number>;

/** `atlas` has measured every round trip from a host. A join that can cost nothing gives no ratio: another is drawn. */
export function runTrials(atlas: NetworkMap, termCount: number, trials: number, seed: number): Trial[] {
  const random = new Random(seed);
  const space = CostSpace.of(atlas);
  const estimated = CostSpace.of(unmeasured(atlas));
  const hosts = atlas.hosts.map(({ location }) => location);
  const optimumOf = exhaustive(space);
  const trial = (): Trial => {
    const inputs = drawInputs(termCount, 500, hosts, random);
    const problem = problemOf(drawJoin(inputs, random), inputs, random.pick(locationsOf(atlas)), space);
    const truth = new Truth(problem);
    const optimum = optimumOf(truth, everySplit);
    if (optimum === 0) return trial();
    const first = leastTraffic(truth);
    const listed = treesOf(truth.graph.all, (set) => truth.graph.splits.get(set)!);
    return {
      first: bySolver(space, space, truth, [first]) / optimum,
      firstBest: optimumOf(truth, (set) => [first.get(set)!]) / optimum,
      planner: truth.score(space, planQuery(problem)).cost / optimum,
      unpruned: bySolver(space, space, truth, listed) / optimum,
      firstCoordinates: bySolver(space, estimated, truth, [first]) / optimum,
      plannerCoordinates: truth.score(space, planQuery({ ...problem, space: estimated })).cost / optimum,
    };
  };
  return Array.from({ length: trials }, trial);
}
