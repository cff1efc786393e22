/** Builds simulated networks of many hosts. */

import { origin } from "../../core/cost-space/coordinates/vivaldi.ts";
import type { Geography, Location } from "../../core/cost-space/network-map.ts";
import type { Host } from "../../core/protocol/regions.ts";
import type { RoundTrips } from "./planetlab.ts";
import type { Random } from "./random.ts";

const accessMs = { least: 0.5, most: 2.5 } as const;
const degrees = { least: 3, most: 5 } as const;
const contacts = 4;
const capacity = 16;

export interface Earth {
  readonly hosts: readonly Host[];
  /** Its seed map lists only the first few hosts, without their coordinates. */
  readonly geography: Geography;
  /** The true round trip. */
  roundTripMs(from: Location, to: Location): number;
}

/** The round trip of an access link. */
export const drawAccessMs = (random: Random) => accessMs.least + random.next() * (accessMs.most - accessMs.least);

/**
 * Puts hosts at distinct random sites of a matrix. When sites run out, each further host gets an access link to one.
 */
export function earthOn(roundTrips: RoundTrips, count: number, random: Random): Earth {
  const free = roundTrips.map((_, site) => site);
  const hosts = Array.from({ length: count }, (_, index) => `h${index}`);
  const spot = () =>
    free.length > 0
      ? { site: random.take(free), accessMs: 0 }
      : { site: random.between(0, roundTrips.length - 1), accessMs: drawAccessMs(random) };
  const spots = new Map(
    hosts.map((host) => [host, { ...spot(), degree: random.between(degrees.least, degrees.most) }]),
  );
  const sites = hosts
    .slice(0, contacts)
    .map((location) => ({ location, coordinate: origin, roundTripsMs: {}, load: 0 }));
  return {
    hosts,
    geography: {
      seed: { hosts: sites, clients: [] },
      degreeOf: (host) => spots.get(host)!.degree,
      capacityOf: () => capacity,
    },
    roundTripMs(from, to) {
      const [here, there] = [spots.get(from)!, spots.get(to)!];
      return from === to ? 0 : here.accessMs + roundTrips[here.site]![there.site]! + there.accessMs;
    },
  };
}

/** A matrix that needs no data: sites on a plane 300 ms wide, each 2 to 10 ms from the backbone. */
export function syntheticRoundTrips(count: number, random: Random): RoundTrips {
  const sites = Array.from({ length: count }, () => ({
    x: 300 * random.next(),
    y: 150 * random.next(),
    height: 2 + 8 * random.next(),
  }));
  return sites.map((from) =>
    Float64Array.from(sites, (to) =>
      from === to ? 0 : Math.hypot(from.x - to.x, from.y - to.y) + (from.height + to.height),
    ),
  );
}
