import type { TransferIds } from "../protocol/data/transfer.ts";
import { type Host, regions } from "../protocol/regions.ts";
import type { Owners } from "./slots.ts";

/** The rendezvous's id as a parent. Cells count from 1, and no id is used twice. */
export const rootId = 0;

/** A stream's cells, and the leaf that owns each slot. It is part of the directory, and never changed in place. */
export interface Tree {
  cells: TreeCell[];
  nextId: number;
  owners: Owners;
  /** A leaf is in at most one handover, so this list also acts as a lock. */
  handovers: Handover[];
  /** The directory version of the last takeover of a leaf. */
  takenOverAt?: number;
  /** The latest leaves that were given up. They may come back with nothing to wake them, and must then be erased. */
  abandoned?: Replica[];
  /** The last transfers that leaves took before they retired, for senders that did not hear the answer. */
  transferred?: TransferIds;
  /** Oldest first. */
  events: TreeEvent[];
}

export interface TreeCell {
  id: number;
  parent: number;
  /** 0 for a leaf. A parent's level is always higher, so even out-of-date copies of the tree cannot form a cycle. */
  level: number;
  host: Host;
  /** The directory version at which the cell last began or aborted a handover. Earlier attempts are refused. */
  fencedAt?: number;
  /** The last handover that the leaf gave or took. Once it is deposed, the owners of its slots no longer show that. */
  committed?: number;
  /** The standbys, by id, which is the order in which they claim. One that takes over keeps its id as a cell. */
  replicas?: Replica[];
  /**
   * Set on a leaf whose standby has taken over. The leaf stays in the tree until it has returned and archived its log.
   */
  deposed?: Failover;
}

export interface Replica {
  id: number;
  host: Host;
}

export interface Failover {
  version: number;
  time: number;
  /** Digests of the sources that have been forgotten since. The leaf's records of them are dropped when it returns. */
  forgotten?: string[];
  /** The leaf has returned, and has passed on its source records and its readings past the fence. */
  rejoined?: true;
}

/** A transfer of slots between leaves. It can commit only while it is listed, so unlisting it aborts it for good. */
export interface Handover {
  /** The directory version that first listed it. */
  id: number;
  from: number;
  to: number;
  type: "split" | "merge" | "migrate";
}

export interface TreeEvent {
  time: number;
  type: "split" | "merge" | "migrate" | "failover" | "abandon";
  cell: number;
  reason: string;
}

export function initialTree(host: Host): Tree {
  const cells = [{ id: 1, parent: rootId, level: 0, host }];
  return { cells, nextId: 2, owners: regions.map(() => 1), handovers: [], events: [] };
}

/** A cell's name as users see it. */
export const labelOf = (id: number) => (id === rootId ? "rendezvous" : `cell-${id}`);

export const cellOf = (tree: Tree, id: number) => tree.cells.find((cell) => cell.id === id);
export const leavesOf = (tree: Tree) => tree.cells.filter(({ level }) => level === 0);
export const childrenOf = (tree: Tree, id: number) => tree.cells.filter(({ parent }) => parent === id);
export const primaryOf = (tree: Tree, replica: number) =>
  tree.cells.find(({ replicas }) => replicas?.some(({ id }) => id === replica));
export const handoverOf = (tree: Tree, id: number) => tree.handovers.find(({ from, to }) => from === id || to === id);

/** Whether the leaf has been deposed, and has yet to pass on what it held. */
export const isAway = ({ deposed }: TreeCell) => deposed !== undefined && !deposed.rejoined;
export const hasLeafAway = (tree: Tree) => tree.cells.some(isAway);
/** Whether the leaf has been deposed, be it away or back. */
export const isDeposed = (tree: Tree, id: number) => cellOf(tree, id)?.deposed !== undefined;
/** An id past the end of this copy of the tree belongs to a new cell, not a retired one. */
export const isRetired = (tree: Tree, id: number) => id < tree.nextId && !cellOf(tree, id) && !primaryOf(tree, id);

/** The number of cells from this one up to the root, not counting the root. */
export function depthOf(tree: Tree, id: number): number {
  const cell = cellOf(tree, id);
  return cell ? 1 + depthOf(tree, cell.parent) : 0;
}
