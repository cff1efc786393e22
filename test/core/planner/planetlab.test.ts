import { describe, expect, test } from "vitest";
import { networkMapOf, survey } from "../../../sim/experiments/placement/survey.ts";
import { drawQueries, planAll } from "../../../sim/experiments/planner/overlap.ts";
import { runTrials } from "../../../sim/experiments/planner/trials.ts";
import { targets } from "../../../sim/experiments/planner.ts";
import { meanOf } from "../../../sim/experiments/support/statistics.ts";
import { hasPlanetLab, loadPlanetLab } from "../../../sim/platform/planetlab.ts";

describe.skipIf(!hasPlanetLab)("the planner on PlanetLab (skipped unless ../shared/data exists)", () => {
  test("comes close to the optimum, beats planning first, and saves more by sharing further", () => {
    const roundTrips = loadPlanetLab();
    const networkMap = networkMapOf(survey(roundTrips, 1), roundTrips);
    const trials = runTrials(networkMap, 4, 30, 1);
    for (const trial of trials) expect(Math.min(...Object.values(trial))).toBeGreaterThan(1 - 1e-9);
    expect(meanOf(trials, "planner")).toBeLessThanOrEqual(targets.optimum);
    expect(meanOf(trials, "planner")).toBeLessThan(meanOf(trials, "first"));

    const queries = drawQueries(networkMap, 60, 1);
    const [alone, near, anywhere] = [undefined, 0, Infinity].map((radiusMs) => planAll(queries, radiusMs).cost);
    expect(near).toBeLessThan(alone!);
    expect(anywhere).toBeLessThan(near!);
  });
});
