import type { NetworkMap } from "../../../core/cost-space/network-map.ts";
import { CostSpace } from "../../../core/cost-space/space.ts";
import { Random } from "../../platform/random.ts";
import { unmeasured } from "../placement/survey.ts";

/** Draws one random problem, and returns its least possible cost and a function that prices each method's solution. */
type Draw<Method extends string> = (
  random: Random,
  /** `space` has the true round trips. `estimated` is the same network known only by its coordinates. */
  network: { space: CostSpace; estimated: CostSpace },
) => { optimum: number; costs(): Record<Method, number> };

/**
 * Returns each method's true cost ÷ the optimum, for `count` random problems. `networkMap` must have every round trip
 * from a host measured. A problem whose optimum is zero has no ratio, so another is drawn in its place.
 */
export function costRatios<Method extends string>(
  networkMap: NetworkMap,
  count: number,
  seed: number,
  draw: Draw<Method>,
): Record<Method, number>[] {
  const random = new Random(seed);
  const network = { space: CostSpace.of(networkMap), estimated: CostSpace.of(unmeasured(networkMap)) };
  const trials: Record<Method, number>[] = [];
  while (trials.length < count) {
    const { optimum, costs } = draw(random, network);
    if (optimum === 0) continue;
    const ratios = costs();
    for (const method in ratios) ratios[method] /= optimum;
    trials.push(ratios);
  }
  return trials;
}
