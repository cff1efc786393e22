import type { CostSpace } from "../cost-space/space.ts";
import type { TransferIds } from "../protocol/data/transfer.ts";
import type { Directory } from "../protocol/metadata/directory.ts";
import type { Host } from "../protocol/regions.ts";
import { earliestMs } from "../protocol/time.ts";
import { abandonLeaf, addReplicas, forgetWhileAway, rejoinLeaf, removeReplica, takeOver } from "./cell-failover.ts";
import {
  abortHandover,
  beginHandover,
  commitHandover,
  type HandoverTarget,
  moveBranch,
  retireLeaf,
  updateCell,
} from "./changes.ts";
import { placeNewBranches } from "./placement.ts";
import { cellOf, type Tree } from "./tree.ts";

/**
 * A change to the tree that the directory object applies itself, so that a distant cell never loses a compare-and-swap
 * race. An edit may be repeated, or arrive long after its sender has given up. In its wire names, `taker` is a
 * handover's receiver, "enlist" and "dismiss" add and remove standbys, and `heir` is the standby that takes over.
 */
export type Edit =
  /** `seen` is the sender's directory version. It identifies an attempt that the sender has since aborted. */
  | { type: "begin"; cell: number; taker: HandoverTarget; seen: number; time: number }
  | { type: "commit"; handover: number; slots: number[]; time: number; reason: string }
  | { type: "abort"; cell: number; time: number }
  | { type: "retire"; cell: number; time: number; taken?: TransferIds }
  | { type: "moveBranch"; cell: number; host: Host; time: number; reason: string }
  | { type: "enlist"; cell: number; hosts: Host[]; count: number }
  | { type: "dismiss"; cell: number; replica: number }
  | { type: "takeOver"; cell: number; heir: number; time: number }
  | { type: "rejoin"; cell: number }
  | { type: "forget"; source: string }
  /** The leaf's readings from before `lostBefore` are given up, so other leaves can no longer tell their resends. */
  | { type: "abandon"; cell: number; lostBefore: number; time: number };

/** Returns the same directory if there is nothing to change. */
export function applyEdit(directory: Directory, edit: Edit, space: CostSpace): Directory {
  if (directory.deleted) return directory;
  const version = directory.version + 1;
  const changed = edited(directory.tree, edit, version);
  if (changed === directory.tree) return directory;
  const tree = placeNewBranches(changed, directory.rendezvous, space, { penaltyMs: () => 0 });
  if (edit.type !== "abandon") return { ...directory, version, tree };
  const deletedBefore = Math.max(directory.deletedBefore ?? earliestMs, edit.lostBefore);
  return { ...directory, version, tree, deletedBefore, configVersion: version };
}

function edited(tree: Tree, edit: Edit, version: number): Tree {
  const fence = { fencedAt: version };
  switch (edit.type) {
    case "begin":
      if ((cellOf(tree, edit.cell)?.fencedAt ?? 0) > edit.seen) return tree;
      return updateCell(beginHandover(tree, version, edit.cell, edit.taker, edit.time), edit.cell, fence);
    case "commit":
      return commitHandover(tree, edit.handover, edit.slots, edit);
    case "abort":
      return updateCell(abortHandover(tree, edit.cell, edit.time), edit.cell, fence);
    case "retire":
      return retireLeaf(tree, edit.cell, edit.time, edit.taken);
    case "moveBranch":
      return moveBranch(tree, edit.cell, edit.host, edit);
    case "enlist":
      return addReplicas(tree, edit.cell, edit.hosts, edit.count);
    case "dismiss":
      return removeReplica(tree, edit.cell, edit.replica);
    case "takeOver":
      return takeOver(tree, edit.cell, edit.heir, { version, time: edit.time });
    case "rejoin":
      return rejoinLeaf(tree, edit.cell);
    case "forget":
      return forgetWhileAway(tree, edit.source);
    case "abandon":
      return abandonLeaf(tree, edit.cell, edit.time);
  }
}
