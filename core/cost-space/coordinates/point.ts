import type { Coordinate } from "../network-map.ts";

/** A position in latency space, in ms. */
export type Point = Coordinate["point"];

export function pointOf(along: (axis: 0 | 1 | 2) => number): Point {
  return [along(0), along(1), along(2)];
}

export function distance(a: Point, b: Point): number {
  return Math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2);
}
