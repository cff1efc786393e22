/** The planner's hardest cases on the six regions: six inputs joined on one key, which leaves all 945 orders open. */
import { cloudflareGeography } from "../../../core/cost-space/cloudflare-geography.ts";
import { CostSpace } from "../../../core/cost-space/space.ts";
import type { PlanningProblem } from "../../../core/planner/physical-plan.ts";
import { planQuery } from "../../../core/planner/planner.ts";
import { Subplans } from "../../../core/planner/search/subplans.ts";
import { hosts } from "../../../core/protocol/regions.ts";
import { Random } from "../../platform/random.ts";
import { median } from "../support/statistics.ts";
import { timed } from "../support/timed.ts";
import { drawInputs, joinSql, problemOf } from "./workload.ts";

export interface Case {
  keyCount: number;
  branchCount: number;
  /** Whether every join that a plan could share, filtered or not, runs already on every host. */
  crowded: boolean;
}

/** The first runs include compiling the planner, on other threads too, so a warm median needs some dozens. */
export function timeCase({ keyCount, branchCount, crowded }: Case, runs: number) {
  const inputs = drawInputs(6, keyCount, hosts, new Random(1));
  const select = (_: unknown, index: number) => joinSql([...inputs.keys()], "key", [`q${index % 6}.v < ${90 - index}`]);
  const sql = Array.from({ length: branchCount }, select).join(" UNION ALL ");
  const alone = problemOf(sql, inputs, "sam", CostSpace.of(cloudflareGeography.seed));
  const problem = crowded ? { ...alone, running: everyJoin(alone), radiusMs: Infinity } : alone;
  const timings = Array.from({ length: runs }, () => timed(() => planQuery(problem)));
  const timesMs = timings.map(({ processorMs }) => processorMs);
  return { firstMs: timesMs[0]!, medianMs: median(timesMs), considered: timings[0]!.value.considered };
}

function everyJoin(problem: PlanningProblem): PlanningProblem["running"] {
  const signatures = problem.plan.branches
    .flatMap((_, index) => [new Subplans(problem, index, true), new Subplans(problem, index, false)])
    .flatMap((parts) => [...parts.graph.splits.keys()].map((set) => parts.signatureOf(set)));
  return [...new Set(signatures)].flatMap((signature) =>
    hosts.map((host) => ({ signature, host, operator: `${host}.${signature}` })),
  );
}
