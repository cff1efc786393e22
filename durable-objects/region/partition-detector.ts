import type { Beacon } from "../../core/cost-space/mesh.ts";
import type { Host } from "../../core/protocol/regions.ts";

/** Longer than a beacon takes to cross a mesh of a thousand hosts. */
const beaconTtlMs = 240_000;
/** How long a root waits for a lower root's beacon before it builds a bridge, and between two bridges. */
const settleMs = 90_000;

export interface PartitionDetectorState {
  /** The lowest root's beacon that a neighbour has passed on. */
  beacon?: Beacon;
  /** When this host became a root, or last built a bridge. */
  rootSince?: number;
}

/**
 * Detects partitions of the mesh. In each connected part, the busy host with the lowest name is the root, and its
 * beacon spreads along the links. A root that sees another root's beacon has found another part, and builds a bridge to
 * it. Only roots do so, so a repair costs one link rather than one for every host.
 */
export class PartitionDetector {
  readonly state: PartitionDetectorState;
  readonly #own: Host;

  constructor(own: Host, stored: PartitionDetectorState | undefined) {
    this.#own = own;
    this.state = stored ?? {};
  }

  /** The beacon to send. An idle host passes beacons on but is never a root, as nothing would keep its beacon fresh. */
  beacon(now: number, busy: boolean): Beacon | undefined {
    const received = this.#liveBeacon(now);
    return busy && !(received && received.root < this.#own) ? { root: this.#own, at: now } : received;
  }

  /** Call only with a neighbour's beacon. */
  receive(beacon: Beacon, now: number): void {
    if (beacon.root === this.#own || beacon.at <= now - beaconTtlMs) return;
    const held = this.#liveBeacon(now);
    if (!held || beacon.root < held.root || (beacon.root === held.root && beacon.at > held.at))
      this.state.beacon = beacon;
  }

  /** Call on every alarm. */
  tick(now: number, busy: boolean): void {
    const isRoot = this.beacon(now, busy)?.root === this.#own;
    this.state.rootSince = isRoot ? (this.state.rootSince ?? now) : undefined;
  }

  /** Whether to build a bridge to the non-neighbour that sent this beacon. */
  needsBridge({ root }: Beacon, now: number): boolean {
    if (root === this.#own || now < (this.state.rootSince ?? now) + settleMs) return false;
    this.state.rootSince = now;
    return true;
  }

  #liveBeacon(now: number): Beacon | undefined {
    const { beacon } = this.state;
    return beacon && beacon.at > now - beaconTtlMs ? beacon : undefined;
  }
}
