/** Computes coordinates and network maps from a matrix of round trips. A location is named by its row number. */

import { estimateMs, origin, updateCoordinate } from "../../../core/cost-space/coordinates/vivaldi.ts";
import type { Coordinate, NetworkMap } from "../../../core/cost-space/network-map.ts";
import type { RoundTrips } from "../../platform/planetlab.ts";
import { Random } from "../../platform/random.ts";
import { median } from "../support/statistics.ts";

export const neighboursEach = 32;
export const probesEach = 1000;

/** Every node starts at the origin, and in each round probes one of its neighbours, which are chosen at random. */
export function survey(roundTrips: RoundTrips, seed: number): Coordinate[] {
  const random = new Random(seed);
  const nodes = [...roundTrips.keys()];
  const neighbours = nodes.map((node) => sample(nodes.toSpliced(node, 1), neighboursEach, random));
  const coordinates = nodes.map(() => origin);
  for (let round = 0; round < probesEach; round++) {
    for (const node of nodes) {
      const other = random.pick(neighbours[node]!);
      coordinates[node] = updateCoordinate(coordinates[node]!, coordinates[other]!, roundTrips[node]![other]!, () =>
        random.next(),
      );
    }
  }
  return coordinates;
}

/** The median relative error over all pairs, probed or not. */
export function medianError(roundTrips: RoundTrips, coordinates: readonly Coordinate[]): number {
  const errors: number[] = [];
  for (const [from, row] of roundTrips.entries()) {
    for (let to = 0; to < from; to++) {
      errors.push(Math.abs(estimateMs(coordinates[from]!, coordinates[to]!) - row[to]!) / row[to]!);
    }
  }
  return median(errors);
}

/** Makes every node an idle host. Without `measured`, the map has only coordinates. */
export function networkMapOf(coordinates: readonly Coordinate[], measured?: RoundTrips): NetworkMap {
  return {
    hosts: coordinates.map((coordinate, node) => ({
      location: String(node),
      coordinate,
      roundTripsMs: Object.fromEntries(measured?.[node]?.entries() ?? []),
      load: 0,
    })),
    clients: [],
  };
}

/** The same network, in which all but `count` of the hosts have only clients. */
export function withFewHosts(networkMap: NetworkMap, count: number, random: Random): NetworkMap {
  const hosts = sample(networkMap.hosts, count, random);
  return { hosts, clients: networkMap.hosts.filter((site) => !hosts.includes(site)) };
}

/** Picks `count` distinct items at random. */
export function sample<Item>(items: readonly Item[], count: number, random: Random): Item[] {
  const pool = [...items];
  return Array.from({ length: Math.min(count, items.length) }, () => random.take(pool));
}

/** The same network, with only coordinates to go by. */
export function unmeasured({ hosts, clients }: NetworkMap): NetworkMap {
  return {
    hosts: hosts.map((site) => ({ ...site, roundTripsMs: {} })),
    clients: clients.map((site) => ({ ...site, roundTripsMs: {} })),
  };
}
