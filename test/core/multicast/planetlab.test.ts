import { describe, expect, test } from "vitest";
import { depthMax } from "../../../core/multicast/split.ts";
import { knownNetwork, measure, targets } from "../../../sim/experiments/lists.ts";
import { meanOf, worstOf } from "../../../sim/experiments/support/statistics.ts";
import { hasPlanetLab, loadPlanetLab } from "../../../sim/platform/planetlab.ts";

describe.skipIf(!hasPlanetLab)("1,000 destinations on PlanetLab (skipped unless ../shared/data exists)", () => {
  test.each([
    { form: "free-form", ordered: false, bounds: targets },
    // The order has no target of its own. This bound only keeps its links from growing unnoticed.
    { form: "ordered", ordered: true, bounds: { ...targets, linkCost: 0.095 } },
  ])("$form trees have short lists, little stretch and cheap links", ({ ordered, bounds }) => {
    const scores = measure(knownNetwork(loadPlanetLab()), { destinations: 1000, ordered }, 40);
    expect(worstOf(scores, "faults")).toBe(0);
    expect(worstOf(scores, "depth")).toBeLessThanOrEqual(depthMax);
    expect(meanOf(scores, "listIds")).toBeLessThanOrEqual(bounds.listIds);
    expect(meanOf(scores, "stretch")).toBeLessThanOrEqual(bounds.stretch);
    expect(meanOf(scores, "linkCost")).toBeLessThanOrEqual(bounds.linkCost);
  });
});
