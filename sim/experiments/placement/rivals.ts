/** Other ways to place a circuit. */

import { distance } from "../../../core/cost-space/coordinates/point.ts";
import { linksByNode } from "../../../core/cost-space/placement/circuit.ts";
import { type Circuit, costOf, type PlacementPolicy } from "../../../core/cost-space/placement/solver.ts";
import { relax } from "../../../core/cost-space/placement/spring-relaxation.ts";
import type { CostSpace } from "../../../core/cost-space/space.ts";
import type { Host } from "../../../core/protocol/regions.ts";
import type { Random } from "../../platform/random.ts";
import { consumer } from "./circuits.ts";

export type Placement = Map<string, Host>;

export const unloaded: PlacementPolicy = { penaltyMs: () => 0 };

export function atRandom(space: CostSpace, { free }: Circuit<string>, random: Random): Placement {
  return new Map(free.map((node) => [node, random.pick(space.networkMap.hosts).location]));
}

/** Places every operator at the consumer, or on the nearest host if the consumer is not at one. */
export function atConsumer(space: CostSpace, { free, pinned }: Circuit<string>): Placement {
  const [host] = space.hostsNear(pinned.get(consumer)!, 1);
  return new Map(free.map((node) => [node, host!]));
}

/** The host nearest to where the springs come to rest, by coordinates, found by a scan of all hosts. */
export function bySprings(space: CostSpace, circuit: Circuit<string>): Placement {
  const { hosts } = space.networkMap;
  const nearest = relax(space, linksByNode(circuit)).map(({ point }) => {
    const apart = hosts.map(({ coordinate }) => distance(coordinate.point, point) + coordinate.height);
    return hosts[apart.indexOf(Math.min(...apart))]!.location;
  });
  return new Map(circuit.free.map((node, index) => [node, nearest[index]!]));
}

/** The optimum, by pricing every assignment of hosts to free nodes. */
export function byBruteForce(space: CostSpace, circuit: Circuit<string>, policy = unloaded): Placement {
  const hosts: Placement = new Map();
  let best = { hosts, cost: Infinity };
  const assign = (index: number): void => {
    if (index === circuit.free.length) {
      const cost = costOf(space, circuit, hosts, policy);
      if (cost < best.cost) best = { hosts: new Map(hosts), cost };
      return;
    }
    for (const { location } of space.networkMap.hosts) {
      hosts.set(circuit.free[index]!, location);
      assign(index + 1);
    }
  };
  assign(0);
  return best.hosts;
}
