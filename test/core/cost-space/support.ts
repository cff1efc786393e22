import { pointOf } from "../../../core/cost-space/coordinates/point.ts";
import { estimateMs } from "../../../core/cost-space/coordinates/vivaldi.ts";
import type { Coordinate, NetworkMap } from "../../../core/cost-space/network-map.ts";
import { networkMapOf } from "../../../sim/experiments/placement/survey.ts";
import type { RoundTrips } from "../../../sim/platform/planetlab.ts";
import { Random } from "../../../sim/platform/random.ts";

export function scatter(count: number, seed: number): Coordinate[] {
  const random = new Random(seed);
  return Array.from({ length: count }, () => ({
    point: pointOf(() => 200 * random.next()),
    height: 1 + 10 * random.next(),
    error: 0.1,
  }));
}

/** The round trips of a network that the coordinates describe perfectly. */
export function roundTripsOf(coordinates: readonly Coordinate[]): RoundTrips {
  return coordinates.map((from) => Float64Array.from(coordinates, (to) => (from === to ? 0 : estimateMs(from, to))));
}

export function scatteredMap(count: number, seed: number): NetworkMap {
  const coordinates = scatter(count, seed);
  return networkMapOf(coordinates, roundTripsOf(coordinates));
}
