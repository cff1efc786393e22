import { describe, expect, test } from "vitest";
import { estimatedNetwork, measure, vivaldiTargets } from "../../../sim/experiments/lists.ts";
import { oneOperator } from "../../../sim/experiments/placement/circuits.ts";
import { medianError, networkMapOf, survey } from "../../../sim/experiments/placement/survey.ts";
import { runTrials } from "../../../sim/experiments/placement/trials.ts";
import { targets } from "../../../sim/experiments/placement.ts";
import { meanOf } from "../../../sim/experiments/support/statistics.ts";
import { hasPlanetLab, loadPlanetLab } from "../../../sim/platform/planetlab.ts";

describe.skipIf(!hasPlanetLab)("coordinates on PlanetLab (skipped unless ../shared/data exists)", () => {
  test("predict round trips, and place an operator close to the optimum", () => {
    const roundTrips = loadPlanetLab();
    const coordinates = survey(roundTrips, 1);
    expect(medianError(roundTrips, coordinates)).toBeLessThanOrEqual(targets.vivaldiError);
    const trials = runTrials(networkMapOf(coordinates, roundTrips), oneOperator, 300, 1);
    expect(meanOf(trials, "measured")).toBeLessThanOrEqual(targets.measured);
    expect(meanOf(trials, "coordinates")).toBeLessThan(meanOf(trials, "springs"));
  });

  test("route destination lists with little stretch and cheap links", () => {
    const scores = measure(estimatedNetwork(loadPlanetLab(), 1), { destinations: 1000, ordered: true }, 30);
    expect(meanOf(scores, "stretch")).toBeLessThanOrEqual(vivaldiTargets.stretch);
    expect(meanOf(scores, "linkCost")).toBeLessThanOrEqual(vivaldiTargets.linkCost);
  });
});
