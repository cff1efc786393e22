import type { Directory } from "../metadata/directory.ts";
import type { Reply } from "./reply.ts";

/** The calls between a cell or a rendezvous and its replicas. */
export interface ReplicaProtocol {
  /** To a primary, from a replica that has missed a heartbeat. `wanted` is false if the replica is no longer needed. */
  probe(request: { replica: number; directoryVersion: number }): Reply<Heartbeat & { wanted: boolean }>;
  /** To a replica, from a caller that cannot reach its primary. It probes, takes over if need be, and then answers. */
  suspect(request: { directoryVersion: number }): Reply<Verdict>;
}

export interface Verdict {
  directory: Directory;
  /** From a cell's replica: the cell is alive, but behind with its calls. */
  busy?: boolean;
}

export interface Heartbeat {
  /** The time within which the next heartbeat is due; null if none is. */
  withinMs: number | null;
}

/** The new contents of some ranges of a primary's store. */
export interface StorePiece extends Heartbeat {
  id: string;
  /** The previous piece's id. A piece is applied only right after that one, so a delayed piece can undo nothing. */
  after: string | null;
  ranges: RangeRows[];
  /** With this piece, the replica has a consistent snapshot of the whole store. */
  final: boolean;
  /** The replica is not in sync yet, so it has no earlier snapshot to keep intact. */
  copying: boolean;
}

/** All that a store holds with `from ≤ key < to`. */
export interface RangeRows {
  from: string;
  to: string;
  rows: [key: string, value: Uint8Array][];
}
