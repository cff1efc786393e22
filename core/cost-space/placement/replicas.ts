import type { Host } from "../../protocol/regions.ts";
import type { CostSpace } from "../space.ts";

/** More than any object has replicas, with room for some that have failed. */
const candidatesMax = 16;

/** Hosts for a replica, best first. A near replica is cheap to update; a far one seldom fails with its primary. */
export function replicaHosts(space: CostSpace, primary: Host, placement: "near" | "far"): Host[] {
  if (placement === "near") return space.hostsNear(primary, candidatesMax).filter((host) => host !== primary);
  const others = space.networkMap.hosts.map(({ location }) => location).filter((host) => host !== primary);
  return others
    .sort((left, right) => space.roundTripMs(primary, right) - space.roundTripMs(primary, left))
    .slice(0, candidatesMax);
}
