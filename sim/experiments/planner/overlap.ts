/** Many queries over a few inputs, planned one after another, each seeing the joins that the earlier ones made. */
import type { NetworkMap } from "../../../core/cost-space/network-map.ts";
import { CostSpace } from "../../../core/cost-space/space.ts";
import type { PlanningProblem } from "../../../core/planner/physical-plan.ts";
import { planQuery } from "../../../core/planner/planner.ts";
import type { Stage } from "../../../core/planner/stage.ts";
import { Random } from "../../platform/random.ts";
import { locationsOf } from "../placement/trials.ts";
import { timed } from "../support/timed.ts";
import { Truth } from "./truth.ts";
import { drawInputs, drawOverlapping, problemOf } from "./workload.ts";

/** Sums over all the queries. */
export interface Outcome {
  cost: number;
  traffic: number;
  joins: number;
  considered: number;
  processorMs: number;
}

/** Draws queries over ten inputs, with consumers at random locations. */
export function drawQueries(networkMap: NetworkMap, count: number, seed: number): Truth[] {
  const random = new Random(seed);
  const inputs = drawInputs(
    10,
    200,
    networkMap.hosts.map(({ location }) => location),
    random,
  );
  const [space, locations] = [CostSpace.of(networkMap), locationsOf(networkMap)];
  const draw = () => new Truth(problemOf(drawOverlapping(inputs, random), inputs, random.pick(locations), space));
  return Array.from({ length: count }, draw);
}

/** With no radius, nothing is shared. */
export function planAll(queries: readonly Truth[], radiusMs: number | undefined): Outcome {
  const outcome = { cost: 0, traffic: 0, joins: 0, considered: 0, processorMs: 0 };
  const running: PlanningProblem["running"][number][] = [];
  for (const truth of queries) {
    const problem = radiusMs === undefined ? truth.problem : { ...truth.problem, running, radiusMs };
    const { value: blueprint, processorMs } = timed(() => planQuery(problem));
    const { cost, traffic } = truth.score(problem.space, blueprint);
    running.push(...joinsMade(blueprint.stages, `query${running.length}`));
    outcome.cost += cost;
    outcome.traffic += traffic;
    outcome.considered += blueprint.considered;
    outcome.processorMs += processorMs;
  }
  return { ...outcome, joins: running.length };
}

/** The operators that these stages would start. */
export function joinsMade(stages: readonly Stage[], prefix: string): PlanningProblem["running"] {
  return stages.flatMap(({ join }, index) => {
    if (!join || join.shared) return [];
    const operator = `${prefix}.${index}`;
    return [{ signature: join.signature, operator, host: join.host }, ...joinsMade(join.sides, operator)];
  });
}
