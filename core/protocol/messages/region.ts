import type { Beacon, LinkRequest } from "../../cost-space/mesh.ts";
import type { Coordinate, NetworkMap } from "../../cost-space/network-map.ts";
import type { Host } from "../regions.ts";
import type { Nothing, Reply } from "./reply.ts";

export interface RegionProtocol {
  /** From a busy object on the region's own host. A report is valid for `reportEveryMs` and a margin. */
  report(request: LoadReport): Reply<{ atlas: NetworkMap }>;
  /** Reads the network map, which is `atlas` on the wire. It does not count as traffic, so it starts no probing. */
  atlas(request: Nothing): Reply<{ atlas: NetworkMap }>;
  /** Timed by another region's alarm, and starts no work. `slow` if the answer waited for a cold start or a write. */
  probe(request: ProbeMessage): Reply<ProbeMessage & { slow?: true }>;
  /** Follows a probe whose timing says too little about the network. It reads and writes nothing. */
  echo(request: Nothing): Reply;
}

/** How often a busy object reports. */
export const reportEveryMs = 30_000;

export interface LoadReport {
  /** The object's name. */
  from: string;
  /** As a share of one cell's capacity. */
  load: number;
  /** The other hosts that it sends to, or takes calls from, for its tree. */
  links: Host[];
}

/** What each end of a probe tells the other. */
export interface ProbeMessage {
  sender: HostProfile;
  /** Gossip about other hosts. */
  rumours: Sighting[];
  /** The sender's request for a mesh link. Absent from a probe that wants none, and from an answer that grants none. */
  wish?: LinkRequest;
  /** Relayed from host to host, to detect a partition of the mesh. */
  beacon?: Beacon;
}

/** A host's description of itself. */
export interface HostProfile {
  host: Host;
  coordinate: Coordinate;
  load: number;
  /** The round trips that it has measured, leaving out those that agree with the seed map. */
  roundTripsMs?: Record<Host, number>;
}

/** A host's profile as spread by gossip. Of two sightings of a host, the later wins. */
export interface Sighting extends HostProfile {
  /** By the observer's clock. Everything that uses this allows for a few seconds of skew. */
  at: number;
  /** The host has stopped answering. */
  silent?: true;
}
