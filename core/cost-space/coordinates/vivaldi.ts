/** Vivaldi: network coordinates with a height, each corrected by its own probes. */
import type { Coordinate } from "../network-map.ts";
import { distance, type Point, pointOf } from "./point.ts";

/** Heights change in proportion to their sum, so if all reached zero they would stay there. */
const heightMinMs = 0.1;
/** Two coordinates that both had zero error could never move again. */
const errorMin = 0.01;
/** A clock that counts whole ms reads a short trip as zero, and a stalled probe says little about distance. */
const sampleMs = { least: 2 * heightMinMs, most: 2000 } as const;
/** The share of the way that one fully trusted sample moves the coordinate, and its error. */
const gain = { position: 0.25, error: 0.25 } as const;

/** The coordinate of a host that has no samples yet. */
export const origin: Coordinate = { point: [0, 0, 0], height: heightMinMs, error: 1 };

export function estimateMs(a: Coordinate, b: Coordinate): number {
  return distance(a.point, b.point) + (a.height + b.height);
}

/** `own` after one sample of its round trip to `other`. A sample that is negative or not finite is ignored. */
export function updateCoordinate(
  own: Coordinate,
  other: Coordinate,
  roundTripMs: number,
  random: () => number,
): Coordinate {
  const expectedMs = estimateMs(own, other);
  if (roundTripMs < 0 || !Number.isFinite(roundTripMs + expectedMs + other.error)) return own;
  const measuredMs = clamp(roundTripMs, sampleMs.least, sampleMs.most);
  const trust = own.error / (own.error + other.error) || 0.5;
  const missed = Math.min(1, Math.abs(measuredMs - expectedMs) / measuredMs);
  const stepMs = gain.position * trust * (measuredMs - expectedMs);

  // The step is divided between point and height in proportion. Coinciding points separate in a random direction.
  const from = distance(own.point, other.point) > 1e-6 ? other.point : beside(own.point, random);
  const heightsMs = own.height + other.height;
  const stretch = stepMs / (distance(own.point, from) + heightsMs);
  return {
    point: pointOf((axis) => own.point[axis] + stretch * (own.point[axis] - from[axis])),
    height: Math.max(heightMinMs, own.height + stretch * heightsMs),
    error: clamp(own.error + gain.error * trust * (missed - own.error), errorMin, 1),
  };
}

/** A random point near `point`, and never equal to it. */
function beside(point: Point, random: () => number): Point {
  return pointOf((axis) => point[axis] + (2 * random() - 1 || 1));
}

function clamp(value: number, least: number, most: number): number {
  return Math.min(most, Math.max(least, value));
}
