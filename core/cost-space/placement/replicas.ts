import type { Host } from "../../protocol/regions.ts";
import type { CostSpace } from "../space.ts";

/** More than any object has replicas, with room for some that have failed. */
const candidatesMax = 16;

/** The other hosts, best first. A near replica is cheap to keep, and a far one shares fewer of its primary's troubles. */
export function replicaHosts(space: CostSpace, primary: Host, placement: "near" | "far"): Host[] {
  if (placement === "near") return space.hostsNear(primary, candidatesMax).filter((host) => host !== primary);
  const others = space.networkMap.hosts.map(({ location }) => location).filter((host) => host !== primary);
  return others
    .sort((left, right) => space.roundTripMs(primary, right) - space.roundTripMs(primary, left))
    .slice(0, candidatesMax);
}
