import type { NetworkMap } from "../../../core/cost-space/network-map.ts";
import { costOf, place } from "../../../core/cost-space/placement/solver.ts";
import { CostSpace } from "../../../core/cost-space/space.ts";
import { Random } from "../../platform/random.ts";
import { drawCircuit, type Shape } from "./circuits.ts";
import { atConsumer, atRandom, byBruteForce, bySprings, type Placement, unloaded } from "./rivals.ts";
import { unmeasured } from "./survey.ts";

export type Method = "random" | "consumer" | "springs" | "coordinates" | "measured" | "exhaustive";

/** Each method's true cost ÷ the optimum, for one circuit. */
export type Trial = Record<Method, number>;

/**
 * `atlas` has measured every round trip from a host, and is the truth by which placements are priced. A circuit
 * whose endpoints are all on one host can cost nothing, which gives no ratio: another is drawn.
 */
export function runTrials(atlas: NetworkMap, shape: Shape, trials: number, seed: number): Trial[] {
  const random = new Random(seed);
  const space = CostSpace.of(atlas);
  const estimated = CostSpace.of(unmeasured(atlas));
  const locations = locationsOf(atlas);
  const trial = (): Trial => {
    const circuit = drawCircuit(shape, locations, random);
    const best = byBruteForce(space, circuit);
    const optimum = costOf(space, circuit, best, unloaded);
    if (optimum === 0) return trial();
    const ratio = (hosts: Placement) => costOf(space, circuit, hosts, unloaded) / optimum;
    return {
      random: ratio(atRandom(space, circuit, random)),
      consumer: ratio(atConsumer(space, circuit)),
      springs: ratio(bySprings(estimated, circuit)),
      coordinates: ratio(place(estimated, circuit, unloaded).hosts),
      measured: ratio(place(space, circuit, unloaded).hosts),
      exhaustive: ratio(best),
    };
  };
  return Array.from({ length: trials }, trial);
}

export function locationsOf({ hosts, clients }: NetworkMap): string[] {
  return [...hosts, ...clients].map(({ location }) => location);
}
