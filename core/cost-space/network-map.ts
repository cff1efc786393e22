import type { Host } from "../protocol/regions.ts";

/** A host, or a region that has only clients. */
export type Location = string;

/** A Vivaldi coordinate, in ms of round trip: two are apart by the distance between their points and both heights. */
export interface Coordinate {
  point: [number, number, number];
  /** Above zero. It stands for the way out to the backbone. */
  height: number;
  /** The relative error of recent estimates, from 0 to 1. */
  error: number;
}

export interface Site {
  location: Location;
  coordinate: Coordinate;
  /** Measured or published, and so better than an estimate. Either end's figure will do. */
  roundTripsMs: Record<Location, number>;
}

export interface HostSite extends Site {
  /** This deployment's own work there, as a share of what the host should carry. */
  load: number;
}

/** What is known of the network. It is plain JSON, and never changed in place. */
export interface NetworkMap {
  hosts: HostSite[];
  clients: Site[];
}

/** What an object knows of the network before it has asked anyone. */
export interface Geography {
  /** In the simulator it may hold just a few hosts to start from, with coordinates that mean nothing yet. */
  seed: NetworkMap;
  /** The most neighbours that a host may have. */
  degreeOf(host: Host): number;
  /** How many fully loaded cells make a host's load 1. */
  capacityOf(host: Host): number;
}
