import { cloudflareGeography } from "../../core/cost-space/cloudflare-geography.ts";
import { CostSpace } from "../../core/cost-space/space.ts";
import type { Host } from "../../core/protocol/regions.ts";

/** One end of a call. */
export interface Endpoint {
  region: string;
  /** False for the Worker that serves a client: it is in a region, but does not go down with that region's host. */
  hosted: boolean;
}

/** Local workerd runs the Worker and all its objects in one isolate, so they all see this. A restart empties it. */
export const downHosts = new Set<Host>();

const space = CostSpace.of(cloudflareGeography.seed);

function connected(one: Endpoint, other: Endpoint): boolean {
  if (one.hosted && other.hosted && one.region === other.region) return true;
  return ![one, other].some(({ region, hosted }) => hosted && downHosts.has(region));
}

/** Waits for the one-way delay. False if the link was cut when the message left, or when it would have arrived. */
export async function travel(from: Endpoint, to: Endpoint): Promise<boolean> {
  const left = connected(from, to);
  const delayMs = from.region === to.region ? 0 : space.roundTripMs(from.region, to.region) / 2;
  if (delayMs > 0) await scheduler.wait(Math.ceil(delayMs));
  return left && connected(from, to);
}
