import type { Explanation, PlanStep } from "../../client/index.ts";
import { keyValueLines, sections, table } from "./table.ts";
import { counted, grouped } from "./text.ts";

export function explanationLines(explanation: Explanation): string[] {
  const { query, plan, cost, measured, placement, considered, losers, shared } = explanation;
  const steps = [[query, placement.region ?? "?", "", ""], ...rowsOf(placement.inputs, "")];
  const sharing = shared.map((part) =>
    part.kind === "fold"
      ? `its fold, with ${part.with.join(", ")}`
      : `the join of ${part.of.join(", ")}, among ${counted(part.readers, "reader")}`,
  );
  const loserRows = losers.map((loser) => [Math.round(loser.cost), loser.plan]);
  return sections(
    table(["step", "region", "characters/s", "closed through"], steps),
    keyValueLines({
      plan,
      cost: `${grouped(Math.round(cost))} characters/s × ms, ${measured ? "measured" : "estimated"}`,
      considered: counted(considered, "plan"),
      shares: sharing.join("; "),
    }),
    loserRows.length === 0 ? [] : table(["cost", "plan that lost"], loserRows),
    placement.moves.map(({ time, from, to, reason }) => `${time}  moved from ${from} to ${to}: ${reason}`),
  );
}

function rowsOf(steps: PlanStep[], indent: string): (string | number)[][] {
  return steps.flatMap((step, index) => {
    const last = index === steps.length - 1;
    const flow = step.kind === "stream" ? ["", ""] : [step.rate, step.through ?? "-"];
    const row = [`${indent}${last ? "└─" : "├─"} ${labelOf(step)}`, step.region ?? "?", ...flow];
    return [row, ...(step.kind === "join" ? rowsOf(step.inputs, indent + (last ? "   " : "│  ")) : [])];
  });
}

function labelOf(step: PlanStep): string {
  switch (step.kind) {
    case "stream":
      return `stream ${step.name}`;
    case "query":
      return step.filter === null ? step.name : `${step.name} where ${step.filter}`;
    case "join":
      return `join of ${step.of.join(", ")}`;
  }
}
