import { type PlacementPolicy, place } from "../cost-space/placement/solver.ts";
import type { CostSpace } from "../cost-space/space.ts";
import { hostIn } from "../protocol/names.ts";
import type { Host } from "../protocol/regions.ts";
import { childrenMax, unplaced } from "./changes.ts";
import { cellOf, childrenOf, rootId, type Tree, type TreeCell } from "./tree.ts";

/**
 * Gives hosts to new inner cells. The solver places all inner cells, since the others may move later, with the leaves
 * and the root pinned. Every link carries about one parcel an epoch, so all have the same weight.
 */
export function placeNewBranches(tree: Tree, rendezvous: string, space: CostSpace, policy: PlacementPolicy): Tree {
  const isNew = ({ host }: TreeCell) => host === unplaced;
  if (!tree.cells.some(isNew)) return tree;
  const leaves = tree.cells.filter(({ level }) => level === 0);
  const circuit = {
    pinned: new Map([[rootId, hostIn(rendezvous)!], ...leaves.map(({ id, host }): [number, Host] => [id, host])]),
    free: tree.cells.filter(({ level }) => level > 0).map(({ id }) => id),
    links: tree.cells.map(({ id, parent }) => ({ from: id, to: parent, rate: 1 })),
  };
  const { hosts } = place(space, circuit, policy);
  return { ...tree, cells: tree.cells.map((cell) => (isNew(cell) ? { ...cell, host: hosts.get(cell.id)! } : cell)) };
}

/** The parent for a new leaf on `host`: the nearest cell with room, at the level of the sender's parent. */
export function parentFor(tree: Tree, sender: number, host: Host, space: CostSpace): number {
  const own = cellOf(tree, cellOf(tree, sender)?.parent ?? rootId);
  if (!own) return rootId;
  const others = tree.cells.filter(({ id, level }) => level === own.level && childrenOf(tree, id).length < childrenMax);
  const distanceMs = (cell: typeof own) => space.roundTripMs(host, cell.host);
  return others.reduce((best, other) => (distanceMs(other) < distanceMs(best) ? other : best), own).id;
}
