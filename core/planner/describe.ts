import type { DerivedPlan } from "../sql/plan/derived/plan.ts";
import type { Layout } from "./physical-plan.ts";
import type { Stage } from "./stage.ts";

/**
 * A plan as one line, such as `((traffic[n > 5] ⋈ air)@weur ⋈ noise)@enam → enam`. It ends with the host of the query's
 * own operator. Filters that were not pushed down are written after their branch, and ⟕ is a LEFT JOIN.
 */
export function describePlan({ branches }: DerivedPlan, { stages, host }: Layout): string {
  const ofStage = ({ branch, terms, filtered, join }: Stage): string => {
    const signBefore = (term: number) => (branches[branch]!.terms[term]!.match ? " ⟕ " : " ⋈ ");
    if (join && !join.shared)
      return `(${join.sides.map(ofStage).join(signBefore(join.sides[1].terms[0]!))})@${join.host}`;
    const names = terms
      .toSorted()
      .map((term, index) => {
        const { input, filter } = branches[branch]!.terms[term]!;
        return (index > 0 ? signBefore(term) : "") + (filtered && filter ? `${input}[${filter.text}]` : input);
      })
      .join("");
    return join?.shared ? `shared(${names})@${join.shared.host}` : names;
  };
  const ofBranch = (stage: Stage) => {
    const left = stage.filtered ? [] : branches[stage.branch]!.terms;
    return ofStage(stage) + left.map(({ filter }) => (filter ? `[${filter.text}]` : "")).join("");
  };
  return `${stages.map(ofBranch).join(" ∪ ")} → ${host}`.replace(/\s+/g, " ");
}
