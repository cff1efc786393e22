import type { NetworkMap } from "../../../core/cost-space/network-map.ts";
import { costOf, place } from "../../../core/cost-space/placement/solver.ts";
import { costRatios } from "../support/cost-ratios.ts";
import { drawCircuit, type Shape } from "./circuits.ts";
import { atConsumer, atRandom, byBruteForce, bySprings, type Placement, unloaded } from "./rivals.ts";

export type Method = "random" | "consumer" | "springs" | "coordinates" | "measured" | "exhaustive";

/** Each method's true cost ÷ the optimum, for one circuit. */
export type Trial = Record<Method, number>;

/** Places random circuits of one shape by every method. */
export function runTrials(networkMap: NetworkMap, shape: Shape, trials: number, seed: number): Trial[] {
  const locations = locationsOf(networkMap);
  return costRatios(networkMap, trials, seed, (random, { space, estimated }) => {
    const circuit = drawCircuit(shape, locations, random);
    const cost = (hosts: Placement) => costOf(space, circuit, hosts, unloaded);
    const optimum = cost(byBruteForce(space, circuit));
    const costs = () => ({
      random: cost(atRandom(space, circuit, random)),
      consumer: cost(atConsumer(space, circuit)),
      springs: cost(bySprings(estimated, circuit)),
      coordinates: cost(place(estimated, circuit, unloaded).hosts),
      measured: cost(place(space, circuit, unloaded).hosts),
      exhaustive: optimum,
    });
    return { optimum, costs };
  });
}

export function locationsOf({ hosts, clients }: NetworkMap): string[] {
  return [...hosts, ...clients].map(({ location }) => location);
}
