import type { Host } from "../protocol/regions.ts";

/** A host, or a region that has only clients. */
export type Location = string;

/** A Vivaldi coordinate. The round trip between two, in ms, is the distance between their points plus both heights. */
export interface Coordinate {
  point: [number, number, number];
  /** Above zero. It models the access link to the backbone. */
  height: number;
  /** The relative error of recent estimates, from 0 to 1. */
  error: number;
}

export interface Site {
  location: Location;
  coordinate: Coordinate;
  /** Measured or published figures, which are preferred to estimates. Only one end needs to have one. */
  roundTripsMs: Record<Location, number>;
}

export interface HostSite extends Site {
  /** This deployment's work on the host, as a share of the host's capacity. */
  load: number;
}

/** What is known of the network. It is plain JSON, and never changed in place. */
export interface NetworkMap {
  hosts: HostSite[];
  clients: Site[];
}

/** The built-in knowledge of the network, which an object uses until it has fetched a network map. */
export interface Geography {
  /** In the simulator it may hold just a few hosts to start from, with coordinates that mean nothing yet. */
  seed: NetworkMap;
  /** The most neighbours that a host may have. */
  degreeOf(host: Host): number;
  /** How many fully loaded cells make a host's load 1. */
  capacityOf(host: Host): number;
}
