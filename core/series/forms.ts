import type { Measure } from "../sql/plan/measure.ts";
import type { AggregatePlan } from "../sql/plan/plan.ts";
import { isSeriesKind } from "./summary.ts";

/* A plan with series can be folded in two further forms. They keep its measures' keys, so they merge with its own. */

export const seriesMeasuresOf = ({ measures }: Pick<AggregatePlan, "measures">) =>
  measures.filter(({ summary }) => summary.series);

export const hasSeries = ({ measures }: Pick<AggregatePlan, "measures">) =>
  measures.some(({ summary }) => summary.series);

export const rulesOf = ({ measures }: Pick<AggregatePlan, "measures">) =>
  measures.flatMap(({ summary }) => (isSeriesKind(summary) ? summary.rule : []));

/** How long a value of the plan holds at most. 0 if it holds none. */
export function maxGapOf({ measures }: Pick<AggregatePlan, "measures">): number {
  return measures.find(({ summary }) => summary.holds)?.size ?? 0;
}

export function measuresKeeping(keeps: "all" | "ends", measures: readonly Measure[]): Measure[] {
  return measures.map((each) =>
    isSeriesKind(each.summary) ? { ...each, summary: each.summary.keeping[keeps] } : each,
  );
}

/** Keeps every reading of each series, so that no order of folding can tangle it. */
export function unshortenedPlanOf(plan: AggregatePlan): AggregatePlan {
  return { ...plan, measures: measuresKeeping("all", plan.measures) };
}

/** Longer than all times on either side of 1970. */
const allTimeMs = 2 ** 49;

/** Keeps only the ends of each series, for an `Outline`. */
export function outlinePlanOf(plan: AggregatePlan): AggregatePlan {
  const window = { lengthMs: allTimeMs, everyMs: allTimeMs, paneMs: allTimeMs };
  return { ...plan, window, measures: measuresKeeping("ends", seriesMeasuresOf(plan)) };
}
