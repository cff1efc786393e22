import { cloudflareGeography } from "../../../core/cost-space/cloudflare-geography.ts";
import type { Coordinate, Geography, HostSite } from "../../../core/cost-space/network-map.ts";
import { registerHosts } from "../../../core/protocol/names.ts";
import type { Region } from "../../../core/protocol/regions.ts";
import type { Random } from "../../platform/random.ts";

const scatterMs = 40;

/** They host nothing here, and are far from the hosts that stay: a leaf that settled on one would never be lost again. */
export const senderRegions: readonly Region[] = ["apac", "oc", "me"];

/** The hosts of the registers, and others scattered about the nine regions. The seed's coordinates are the truth. */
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
