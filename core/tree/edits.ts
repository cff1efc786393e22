import type { Directory } from "../protocol/directory.ts";
import type { Host } from "../protocol/regions.ts";
import { commitHandover, unplaced } from "./changes.ts";
import { dismiss, enlist, takeOver } from "./failover.ts";
import { childrenOf, type Tree } from "./tree.ts";

/**
 * A change that the directory makes itself, so that it loses no race however far away its author is. Each may be
 * repeated, or arrive long after its author has given up.
 */
export type Edit =
  | { type: "commit"; handover: number; slots: number[]; time: number; reason: string }
  | { type: "enlist"; cell: number; hosts: Host[]; count: number }
  | { type: "dismiss"; replica: number }
  | { type: "takeOver"; cell: number; heir: number; time: number };

/** Returns the directory that it was given if there is nothing to change. */
export function applyEdit(directory: Directory, edit: Edit): Directory {
  if (directory.deleted) return directory;
  const version = directory.version + 1;
  const tree = edited(directory.tree, edit, version);
  if (tree === directory.tree) return directory;
  // With new folds, the rendezvous takes nothing from either leaf until all three have heard of the takeover.
  const deposed = tree.failovers !== directory.tree.failovers;
  return { ...directory, version, tree, ...(deposed && { configVersion: version, foldsVersion: version }) };
}

function edited(tree: Tree, edit: Edit, version: number): Tree {
  switch (edit.type) {
    case "commit":
      return commitHandover(tree, edit.handover, edit.slots, edit);
    case "enlist":
      return enlist(tree, edit.cell, edit.hosts, edit.count);
    case "dismiss":
      return dismiss(tree, edit.replica);
    case "takeOver":
      return withHosts(takeOver(tree, edit.cell, edit.heir, { version, time: edit.time }));
  }
}

/** An heir may crowd its parent. The directory knows no cost space, so a new inner cell starts beside its newest child. */
function withHosts(start: Tree): Tree {
  let tree = start;
  for (const { id } of start.cells
    .filter(({ host }) => host === unplaced)
    .sort((left, right) => left.level - right.level)) {
    const { host } = childrenOf(tree, id).findLast(({ deposed }) => !deposed) ?? childrenOf(tree, id)[0]!;
    tree = { ...tree, cells: tree.cells.map((cell) => (cell.id === id ? { ...cell, host } : cell)) };
  }
  return tree;
}
