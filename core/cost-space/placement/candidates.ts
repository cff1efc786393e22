/** Physical mapping: the few real hosts worth pricing for a point of latency space. */
import type { Host } from "../../protocol/regions.ts";
import { distance } from "../coordinates/point.ts";
import type { CostSpace } from "../space.ts";
import type { PlacementPolicy } from "./circuit.ts";
import type { Body } from "./spring-relaxation.ts";

const shortlistMax = 10;

/** Whether a host may be used, given that some host must be. */
export function usableBy(space: CostSpace, { avoid, also = [] }: PlacementPolicy): (host: Host) => boolean {
  if (
    !avoid ||
    (also.every((host) => avoid(host)) && space.networkMap.hosts.every(({ location }) => avoid(location)))
  ) {
    return () => true;
  }
  return (host) => !avoid(host);
}

/** The best hosts along the curve, best first, by the estimated cost of the body's links with load. */
export function shortlist(
  space: CostSpace,
  body: Body,
  policy: PlacementPolicy,
  usable: (host: Host) => boolean,
): Host[] {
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
