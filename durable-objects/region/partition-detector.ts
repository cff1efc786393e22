import type { Beacon } from "../../core/cost-space/mesh.ts";
import type { Host } from "../../core/protocol/regions.ts";

/** Longer than a beacon takes to cross a mesh of a thousand hosts. */
const beaconTtlMs = 240_000;
/** How long a root waits to hear of a better one before it builds a bridge, and again before the next. */
const settleMs = 90_000;

export interface PartitionDetectorState {
  /** The best that a neighbour has passed on. */
  beacon?: Beacon;
  /** Since when this host has been a root, and built no bridge. */
  rootSince?: number;
}

/**
 * Finds partitions. Each part of the mesh comes to follow its own root, so a root that meets the follower of another
 * has met another part. Only roots act on that, so one repair costs one link and not one for every host.
 */
export class PartitionDetector {
  readonly state: PartitionDetectorState;
  readonly #own: Host;

  constructor(own: Host, stored: PartitionDetectorState | undefined) {
    this.#own = own;
    this.state = stored ?? {};
  }

  /** An idle host passes beacons on, but is no root: nothing would keep its own beacon fresh. */
  beacon(now: number, busy: boolean): Beacon | undefined {
    const heard = this.#heard(now);
    return busy && !(heard && heard.root < this.#own) ? { root: this.#own, at: now } : heard;
  }

  /** From a neighbour. */
  receive(beacon: Beacon, now: number): void {
    if (beacon.root === this.#own || beacon.at <= now - beaconTtlMs) return;
    const held = this.#heard(now);
    if (!held || beacon.root < held.root || (beacon.root === held.root && beacon.at > held.at))
      this.state.beacon = beacon;
  }

  /** On every alarm. */
  tick(now: number, busy: boolean): void {
    const isRoot = this.beacon(now, busy)?.root === this.#own;
    this.state.rootSince = isRoot ? (this.state.rootSince ?? now) : undefined;
  }

  /** Whether to build a bridge to the stranger that showed this beacon. */
  needsBridge({ root }: Beacon, now: number): boolean {
    if (root === this.#own || now < (this.state.rootSince ?? now) + settleMs) return false;
    this.state.rootSince = now;
    return true;
  }

  #heard(now: number): Beacon | undefined {
    const { beacon } = this.state;
    return beacon && beacon.at > now - beaconTtlMs ? beacon : undefined;
  }
}
