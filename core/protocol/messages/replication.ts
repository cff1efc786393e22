import type { Directory } from "../metadata/directory.ts";
import type { Reply } from "./reply.ts";

/** The calls between a cell or a rendezvous and its replicas. */
export interface ReplicaProtocol {
  /** From a replica that has missed a heartbeat. */
  probe(request: { replica: number; directoryVersion: number }): Reply<Heartbeat & { wanted: boolean }>;
  /** To a replica, from anyone whom its primary does not answer. It answers once it has found out, and taken over. */
  suspect(request: { directoryVersion: number }): Reply<{ directory: Directory }>;
}

export interface Heartbeat {
  /** By when the next heartbeat will have come, if all is well; null if none is due. */
  withinMs: number | null;
}

/** The new contents of some ranges of the rendezvous's store. */
export interface StorePiece extends Heartbeat {
  id: string;
  /** It is taken only right after the piece of this id, so one that was delayed can undo nothing. */
  after: string | null;
  ranges: RangeRows[];
  /** With this one, the pieces add up to the whole store as it was at one moment. */
  final: boolean;
  /** The replica is not in sync, so it need not keep any earlier moment whole. */
  copying: boolean;
}

/** All that a store holds with `from ≤ key < to`. */
export interface RangeRows {
  from: string;
  to: string;
  rows: [key: string, value: Uint8Array][];
}
