import { type Host, regions } from "../protocol/regions.ts";
import type { Owners } from "./slots.ts";

/** The rendezvous, as a parent. Cells count from 1, and no id is used twice. */
export const rootId = 0;

/** A stream's cells and who owns which slot. It is part of the directory, and never changed in place. */
export interface Tree {
  cells: TreeCell[];
  nextId: number;
  owners: Owners;
  /** A leaf is in one at most, so the list is also a lock. */
  handovers: Handover[];
  /** The latest takeovers of leaves, by directory version, from which the rendezvous knows which windows to flag. */
  failovers: Failover[];
  /** Oldest first. */
  events: TreeEvent[];
}

export interface TreeCell {
  id: number;
  parent: number;
  /** 0 for a leaf. A parent's is always the higher, so even out-of-date copies of the tree cannot form a cycle. */
  level: number;
  host: Host;
  /** The directory version at which it last began or aborted a handover. No attempt made before then can still land. */
  fencedAt?: number;
  /** By id, which is the order in which they claim. The one that takes over becomes the cell of that id. */
  replicas?: Replica[];
  /** A leaf whose slots a replica has taken. It stays until it has come back and shipped what it holds. */
  deposed?: Failover;
}

export interface Replica {
  id: number;
  host: Host;
}

export interface Failover {
  version: number;
  time: number;
}

/** Slots on their way. It can be committed only while it is listed, so taking it off the list aborts it for good. */
export interface Handover {
  /** The directory version that first listed it. */
  id: number;
  from: number;
  to: number;
  type: "split" | "merge" | "migrate";
}

export interface TreeEvent {
  time: number;
  type: "split" | "merge" | "migrate" | "failover";
  cell: number;
  reason: string;
}

export function initialTree(host: Host): Tree {
  const cells = [{ id: 1, parent: rootId, level: 0, host }];
  return { cells, nextId: 2, owners: regions.map(() => 1), handovers: [], failovers: [], events: [] };
}

/** How a cell is called in front of users. */
export const labelOf = (id: number) => (id === rootId ? "rendezvous" : `cell-${id}`);

export const cellOf = (tree: Tree, id: number) => tree.cells.find((cell) => cell.id === id);
export const leavesOf = (tree: Tree) => tree.cells.filter(({ level }) => level === 0);
export const childrenOf = (tree: Tree, id: number) => tree.cells.filter(({ parent }) => parent === id);
export const primaryOf = (tree: Tree, replica: number) =>
  tree.cells.find(({ replicas }) => replicas?.some(({ id }) => id === replica));
export const handoverOf = (tree: Tree, id: number) => tree.handovers.find(({ from, to }) => from === id || to === id);

/** A cell that this copy of the tree has never heard of is new, not retired. */
export const isRetired = (tree: Tree, id: number) => id < tree.nextId && !cellOf(tree, id) && !primaryOf(tree, id);

/** The cells from this one up to the root, which is not one. */
export function depthOf(tree: Tree, id: number): number {
  const cell = cellOf(tree, id);
  return cell ? 1 + depthOf(tree, cell.parent) : 0;
}
