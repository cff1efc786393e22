import { type Circuit, place } from "../../cost-space/placement/solver.ts";
import type { Layout, PlanningProblem } from "../physical-plan.ts";
import type { Stage } from "../stage.ts";

type Node = Stage | "query" | "consumer";

/** The links that a plan adds. The inputs of a reused join are left out, since those links exist already. */
export function circuitOf(
  { plan, inputs, consumer, pinned }: PlanningProblem,
  { stages, rate }: Layout,
): Circuit<Node> {
  const circuit: Circuit<Node> = {
    pinned: new Map([["consumer", consumer]]),
    free: [],
    links: [{ from: "query", to: "consumer", rate }],
  };
  if (pinned === undefined) circuit.free.push("query");
  else circuit.pinned.set("query", pinned);
  const add = (stage: Stage, to: Node): void => {
    const { join, branch, terms } = stage;
    circuit.links.push({ from: stage, to, rate: stage.rate });
    if (!join) circuit.pinned.set(stage, inputs.get(plan.branches[branch]!.terms[terms[0]!]!.input)!.host);
    else if (join.shared) circuit.pinned.set(stage, join.shared.host);
    else {
      circuit.free.push(stage);
      for (const side of join.sides) add(side, stage);
    }
  };
  for (const stage of stages) add(stage, "query");
  return circuit;
}

/** Lets the solver place the plan. Its present hosts are among the candidates, so the cost cannot rise. */
export function placeLayout(problem: PlanningProblem, layout: Layout): Layout & { cost: number } {
  const { space, policy, pinned } = problem;
  const circuit = circuitOf(problem, layout);
  const present = circuit.free.map((node) => (typeof node === "string" ? layout.host : node.join!.host));
  const { hosts, cost } = place(space, circuit, {
    ...policy,
    also: [...new Set([...(policy.also ?? []), ...present])],
  });
  const moved = (stage: Stage): Stage => {
    const { join } = stage;
    if (!join || join.shared) return stage;
    return {
      ...stage,
      join: { ...join, host: hosts.get(stage)!, sides: [moved(join.sides[0]), moved(join.sides[1])] },
    };
  };
  return { host: pinned ?? hosts.get("query")!, stages: layout.stages.map(moved), rate: layout.rate, cost };
}
