import type { Geography } from "../../../core/cost-space/network-map.ts";
import { registerHosts } from "../../../core/protocol/names.ts";
import { type Host, type Region, regions } from "../../../core/protocol/regions.ts";
import { earthOn } from "../../platform/geography.ts";
import type { RoundTrips } from "../../platform/planetlab.ts";
import { Random } from "../../platform/random.ts";
import { survey } from "../placement/survey.ts";
import { least } from "../support/least.ts";
import { sum } from "../support/statistics.ts";

const cores = { least: 2, most: 6 } as const;

/**
 * The hosts of an experiment. Every slot belongs to one of nine regions, so nine hosts are named after the regions and
 * each other host belongs to the nearest of them.
 */
export interface World {
  hosts: Host[];
  /** Its seed map lists every host, with converged Vivaldi coordinates. */
  geography: Geography;
  roundTripMs(from: Host, to: Host): number;
  regionOf(host: Host): Region;
  coresOf(host: Host): number;
}

export function worldOn(sites: RoundTrips, count: number, seed: number): World {
  const random = new Random(seed);
  const earth = earthOn(sites, count, random);
  const roundTrips = earth.hosts.map((from) => Float64Array.from(earth.hosts, (to) => earth.roundTripMs(from, to)));
  const middles = middlesOf(roundTrips, regions.length);
  // As on Cloudflare, the registers' copies are in the most central region and the two nearest to it.
  const outwards = middles.toSorted(
    (left, right) => roundTrips[middles[0]!]![left]! - roundTrips[middles[0]!]![right]!,
  );
  const names = [...new Set([...registerHosts, ...regions])];
  const hosts = earth.hosts.map((host, index) => names[outwards.indexOf(index)] ?? host);
  const indexes = new Map(hosts.map((host, index) => [host, index]));
  const roundTripMs = (from: Host, to: Host) => roundTrips[indexes.get(from)!]![indexes.get(to)!]!;
  const facts = new Map(
    hosts.map((host, index) => [
      host,
      {
        region: least(regions, (region) => roundTripMs(host, region)),
        cores: random.between(cores.least, cores.most),
        degree: earth.geography.degreeOf(earth.hosts[index]!),
      },
    ]),
  );
  const coresOf = (host: Host) => facts.get(host)!.cores;
  const surveyed = survey(roundTrips, seed).map((coordinate, index) => ({
    location: hosts[index]!,
    coordinate,
    roundTripsMs: {},
    load: 0,
  }));
  return {
    hosts,
    geography: {
      seed: { hosts: surveyed, clients: [] },
      degreeOf: (host) => facts.get(host)!.degree,
      capacityOf: coresOf,
    },
    roundTripMs,
    regionOf: (host) => facts.get(host)!.region,
    coresOf,
  };
}

/** The sites within `radiusMs` of the one that is nearest to all others. */
export function continentOf(sites: RoundTrips, radiusMs: number): RoundTrips {
  const middle = sites[middlesOf(sites, 1)[0]!]!;
  const near = [...sites.keys()].filter((site) => middle[site]! <= radiusMs);
  return near.map((from) => Float64Array.from(near, (to) => sites[from]![to]!));
}

/** Greedily picks sites, each the one that most reduces the total distance from all sites to their nearest pick. */
function middlesOf(roundTrips: RoundTrips, count: number): number[] {
  const middles: number[] = [];
  let nearestMs = roundTrips.map(() => Number.POSITIVE_INFINITY);
  while (middles.length < count) {
    const withSite = (site: number) => nearestMs.map((ms, other) => Math.min(ms, roundTrips[site]![other]!));
    middles.push(least([...roundTrips.keys()], (site) => sum(withSite(site))));
    nearestMs = withSite(middles.at(-1)!);
  }
  return middles;
}
