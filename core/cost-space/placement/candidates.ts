/** Physical mapping: the few real hosts worth pricing for a point of latency space. */
import type { Host } from "../../protocol/regions.ts";
import { distance } from "../coordinates/point.ts";
import type { CostSpace } from "../space.ts";
import type { NodeLinks, PlacementPolicy } from "./circuit.ts";
import { type Body, refine, relax } from "./spring-relaxation.ts";

const shortlistMax = 10;

/**
 * The hosts worth pricing for each free node, in the order that breaks ties: `policy.also`, the hosts that the node is
 * linked to, those near its ideal point, and `extra`. Hosts that the policy avoids are left out, unless it avoids all.
 */
export function candidateHosts(
  space: CostSpace,
  nodes: readonly NodeLinks[],
  policy: PlacementPolicy,
  extra: readonly Host[] = [],
): Host[][] {
  const { avoid = () => false, also = [] } = policy;
  const avoidsAll =
    also.every((host) => avoid(host)) && space.networkMap.hosts.every(({ location }) => avoid(location));
  const usable = (host: Host) => avoidsAll || !avoid(host);
  const bodies = relax(space, nodes);
  refine(bodies);
  return nodes.map(({ pins }, index) => {
    const known = [...pins.map(({ location }) => location), ...shortlist(bodies[index]!), ...extra];
    return [...new Set([...also, ...known.filter((location) => space.isHost(location))])].filter(usable);
  });

  /** The best hosts along the Hilbert curve, best first, by the estimated cost of the body's links, load included. */
  function shortlist(body: Body): Host[] {
    const rate = body.springs.reduce((total, spring) => total + spring.rate, 0);
    return space
      .hostsAround(body.point, usable)
      .map(({ location, coordinate }) => {
        let meanMs = coordinate.height + policy.penaltyMs(location);
        for (const spring of body.springs) meanMs += (spring.rate / rate) * distance(coordinate.point, spring.to);
        return { location, meanMs };
      })
      .sort((left, right) => left.meanMs - right.meanMs)
      .slice(0, shortlistMax)
      .map(({ location }) => location);
  }
}
