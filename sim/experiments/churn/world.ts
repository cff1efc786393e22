import { cloudflareGeography } from "../../../core/cost-space/cloudflare-geography.ts";
import type { Coordinate, Geography, HostSite } from "../../../core/cost-space/network-map.ts";
import { registerHosts } from "../../../core/protocol/names.ts";
import type { Region } from "../../../core/protocol/regions.ts";
import type { Random } from "../../platform/random.ts";

const scatterMs = 40;

/**
 * These regions host nothing, and are far from the hosts that never leave. A leaf that moved to one of those would
 * never fail again.
 */
export const senderRegions: readonly Region[] = ["apac", "oc", "me"];

/** The registers' hosts, and others scattered around the nine regions. The seed map's coordinates are exact. */
export function scatteredGeography(hostCount: number, random: Random): Geography {
  const { hosts, clients } = cloudflareGeography.seed;
  const sites = [...hosts, ...clients].map(({ location, coordinate }) => ({ location, coordinate, roundTripsMs: {} }));
  const scattered = Array.from({ length: hostCount - registerHosts.length }, (_, index): HostSite => {
    const { coordinate } = sites[index % sites.length]!;
    const point = coordinate.point.map((ms) => ms + scatterMs * (2 * random.next() - 1)) as Coordinate["point"];
    return { location: `h${index}`, coordinate: { ...coordinate, point, height: 1 }, roundTripsMs: {}, load: 0 };
  });
  const staying = sites.filter(({ location }) => registerHosts.includes(location));
  return {
    ...cloudflareGeography,
    seed: {
      hosts: [...staying.map((site) => ({ ...site, load: 0 })), ...scattered],
      clients: sites.filter((site) => !staying.includes(site)),
    },
  };
}
