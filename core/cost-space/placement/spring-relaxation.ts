/** Virtual placement: where the free nodes would go if there were a host at every point of latency space. */

import { distance, type Point } from "../coordinates/point.ts";
import type { CostSpace } from "../space.ts";
import type { NodeLinks } from "./circuit.ts";

const sweepsMax = 40;
/** Relaxation stops once no body moves this far. No coordinate is that accurate. */
const settledMs = 0.1;
/** Weiszfeld divides by a link's length, which may be zero. */
const lengthMinMs = 1;
/** An idle link still pulls a little, so that a circuit without traffic settles among its endpoints. */
const idleShare = 1e-6;

export interface Body {
  readonly point: Point;
  /** `to` is a pin's point or another body's. */
  readonly springs: { to: Point; rate: number }[];
}

/** A body for each free node, at the least Σ rate × length². A pin without a coordinate is ignored. */
export function relax(space: CostSpace, nodes: readonly NodeLinks[]): Body[] {
  const rates = nodes.flatMap(({ pins, peers }) => [...pins, ...peers].map(({ rate }) => rate));
  const idleRate = idleShare * rates.reduce((most, rate) => Math.max(most, rate), 0) || 1;
  const bodies = nodes.map(
    ({ pins }): Body => ({
      point: [0, 0, 0],
      springs: pins.flatMap(({ location, rate }) => {
        const to = space.coordinateOf(location)?.point;
        return to ? [{ to, rate: rate + idleRate }] : [];
      }),
    }),
  );
  // Bodies joined by a stiff spring converge slowly, so all start where they would rest as a single body.
  const whole: Body = { point: [0, 0, 0], springs: bodies.flatMap(({ springs }) => springs) };
  settle([whole], () => 1);
  for (const [index, { point, springs }] of bodies.entries()) {
    Object.assign(point, whole.point);
    for (const { peer, rate } of nodes[index]!.peers) springs.push({ to: bodies[peer]!.point, rate: rate + idleRate });
  }
  settle(bodies, () => 1);
  return bodies;
}

/** Moves relaxed bodies on towards the least Σ rate × length, by weakening each spring by its length (Weiszfeld). */
export function refine(bodies: readonly Body[]): void {
  settle(bodies, (from, to) => 1 / Math.max(lengthMinMs, distance(from, to)));
}

function settle(bodies: readonly Body[], stiffness: (from: Point, to: Point) => number): void {
  for (let sweep = 0; sweep < sweepsMax; sweep++) {
    let movedMs = 0;
    for (const { point, springs } of bodies) {
      if (springs.length === 0) continue;
      const sum: Point = [0, 0, 0];
      let total = 0;
      for (const { to, rate } of springs) {
        const pull = rate * stiffness(point, to);
        total += pull;
        for (let axis = 0; axis < 3; axis++) sum[axis]! += pull * to[axis]!;
      }
      for (let axis = 0; axis < 3; axis++) {
        movedMs = Math.max(movedMs, Math.abs(sum[axis]! / total - point[axis]!));
        point[axis] = sum[axis]! / total;
      }
    }
    if (movedMs < settledMs) return;
  }
}
