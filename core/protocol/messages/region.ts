import type { Beacon, LinkRequest } from "../../cost-space/mesh.ts";
import type { Coordinate, NetworkMap } from "../../cost-space/network-map.ts";
import type { Host } from "../regions.ts";
import type { Nothing, Reply } from "./reply.ts";

export interface RegionProtocol {
  /** From an object of the region's own host that has real traffic. It stands for `reportMs` and a margin. */
  report(request: LoadReport): Reply<{ atlas: NetworkMap }>;
  /** Is no sign of traffic, and so starts no probing. */
  atlas(request: Nothing): Reply<{ atlas: NetworkMap }>;
  /** From another region's alarm, and timed. To answer it starts nothing. */
  probe(request: ProbeMessage): Reply<ProbeMessage & Slowness>;
  /** Follows a probe whose time says too little. It reads and writes nothing. */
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
  rumours: Sighting[];
  /** Absent from a probe that wants no link, and from an answer that grants none. */
  wish?: LinkRequest;
  beacon?: Beacon;
}

export interface Slowness {
  /** The answer waited for a start or a write, so its time is not the network's. */
  slow?: true;
}

/** What a host says of itself. */
export interface HostProfile {
  host: Host;
  coordinate: Coordinate;
  load: number;
  /** What it has measured, but for figures that agree with the seed. */
  roundTripsMs?: Record<Host, number>;
}

/** Of two sightings of a host, the later holds. */
export interface Sighting extends HostProfile {
  /** By the clock of whoever saw it. All that depends on this allows for a few seconds of skew. */
  at: number;
  /** It has stopped answering. */
  silent?: true;
}
