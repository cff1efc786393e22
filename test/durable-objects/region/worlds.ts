import { cloudflareGeography } from "../../../core/cost-space/cloudflare-geography.ts";
import type { NetworkMap } from "../../../core/cost-space/network-map.ts";
import { CostSpace } from "../../../core/cost-space/space.ts";
import type { LoadReport } from "../../../core/protocol/messages/region.ts";
import { type Host, hosts } from "../../../core/protocol/regions.ts";
import { Regions } from "../../../sim/experiments/overlay/regions.ts";
import { earthOn, syntheticRoundTrips } from "../../../sim/platform/geography.ts";
import { Random } from "../../../sim/platform/random.ts";

export const figureIn = (networkMap: NetworkMap, from: Host, to: Host) =>
  CostSpace.of(networkMap).roundTripMs(from, to);
export const loadIn = (networkMap: NetworkMap, host: Host) => CostSpace.of(networkMap).loadOf(host);
export const hostsIn = (networkMap: NetworkMap) => networkMap.hosts.map(({ location }) => location);
export const publishedMs = (from: Host, to: Host) => figureIn(cloudflareGeography.seed, from, to);

export const cell = (stream: string, load: number, links: Host[] = []): LoadReport => ({
  from: `${stream}/cell-1@somewhere`,
  load,
  links,
});

/** Cloudflare's hosts, as far apart as the seed says. */
export function sixHosts(busy: readonly Host[], seed = 1): Regions {
  const regions = new Regions(
    { hosts, geography: { ...cloudflareGeography, capacityOf: () => 64 }, roundTripMs: publishedMs },
    seed,
  );
  for (const host of hosts) regions.join(host, busy.includes(host) ? undefined : []);
  return regions;
}

/** The first `joined` hosts have traffic, and know only their contacts. */
export function manyHosts(count: number, seed = 1, joined = count): Regions {
  const random = new Random(seed);
  const regions = new Regions(earthOn(syntheticRoundTrips(count, random), count, random), seed);
  for (const host of regions.earth.hosts.slice(0, joined)) regions.join(host);
  return regions;
}
