import { digest } from "../protocol/hash.ts";
import { limits } from "../protocol/limits.ts";
import type { Host } from "../protocol/regions.ts";
import { abortHandover, rebalance, replaceBranch, retireLeaf, updateCell, withEvent } from "./changes.ts";
import { ownsAny, reassign, slotsOf } from "./slots.ts";
import { cellOf, type Failover, handoverOf, isAway, labelOf, primaryOf, type Tree } from "./tree.ts";

/*
 * Changes to a cell's standbys, their takeover, and the end of a deposed leaf. Each returns the same tree if it no
 * longer applies.
 */

const abandonedMax = 32;

/** Adds a standby on each of `hosts` that has none, until the cell has `count`. */
export function addReplicas(tree: Tree, id: number, hosts: Host[], count: number): Tree {
  const cell = cellOf(tree, id);
  const had = cell?.replicas ?? [];
  const fresh = hosts
    .filter((host) => !had.some((replica) => replica.host === host))
    .slice(0, Math.max(0, count - had.length));
  if (!cell || cell.deposed || fresh.length === 0) return tree;
  const replicas = [...had, ...fresh.map((host, index) => ({ id: tree.nextId + index, host }))];
  return { ...updateCell(tree, id, { replicas }), nextId: tree.nextId + fresh.length };
}

/** Does nothing once a successor has the standby: the old primary may have lost contact by being cut off itself. */
export function removeReplica(tree: Tree, primary: number, replica: number): Tree {
  const cell = primaryOf(tree, replica);
  return cell?.id === primary
    ? updateCell(tree, primary, { replicas: cell.replicas!.filter(({ id }) => id !== replica) })
    : tree;
}

/** The first claim wins. A later one fails, since its claimant is no longer a standby of that primary. */
export function takeOver(start: Tree, primary: number, successorId: number, failover: Failover): Tree {
  if (primaryOf(start, successorId)?.id !== primary) return start;
  const handover = handoverOf(start, primary);
  const tree = handover ? abortHandover(start, handover.from, failover.time) : start;
  const cell = cellOf(tree, primary);
  if (!cell) return tree;

  const { host } = cell.replicas!.find(({ id }) => id === successorId)!;
  const successor = { ...cell, id: successorId, host, replicas: cell.replicas!.filter(({ id }) => id !== successorId) };
  const succeeded = cell.level > 0 || ownsAny(tree.owners, primary);
  const outcome = succeeded
    ? `its replica ${labelOf(successorId)} in ${host} took over`
    : "nothing waits for it any longer";
  const event = {
    time: failover.time,
    type: "failover",
    cell: primary,
    reason: `It could not be reached in ${cell.host}, so ${outcome}.`,
  } as const;
  if (cell.level > 0) return withEvent(replaceBranch(tree, primary, successor), event);
  const { cells } = updateCell(tree, primary, { replicas: [], deposed: failover });
  const changed = {
    cells: succeeded ? [...cells, successor] : cells,
    owners: reassign(tree.owners, slotsOf(tree.owners, primary), successorId),
    takenOverAt: failover.version,
  };
  return rebalance(withEvent({ ...tree, ...changed }, event), failover.time);
}

export function rejoinLeaf(tree: Tree, id: number): Tree {
  const cell = cellOf(tree, id);
  if (!cell || !isAway(cell)) return tree;
  const { version, time } = cell.deposed!;
  return updateCell(tree, id, { deposed: { version, time, rejoined: true } });
}

/** Notes a forgotten source at each leaf that is away, and has room for it. */
export function forgetWhileAway(start: Tree, source: string): Tree {
  return start.cells.filter(isAway).reduce((tree, { id, deposed }) => {
    const { forgotten = [] } = deposed!;
    if (hasForgotten(deposed, source) || forgotten.length >= limits.forgottenWhileAwayMax) return tree;
    return updateCell(tree, id, { deposed: { ...deposed!, forgotten: [...forgotten, digest(source)] } });
  }, start);
}

export function hasForgotten(deposed: Failover | undefined, source: string): boolean {
  return deposed?.forgotten?.includes(digest(source)) === true;
}

/** Removes a deposed leaf, whatever it still holds. */
export function abandonLeaf(tree: Tree, id: number, time: number): Tree {
  const cell = cellOf(tree, id);
  if (!cell?.deposed) return tree;
  const event = {
    time,
    type: "abandon",
    cell: id,
    reason: `It did not come back in ${cell.host}, and was given up.`,
  } as const;
  const abandoned = [...(tree.abandoned ?? []), { id, host: cell.host }].slice(-abandonedMax);
  return retireLeaf(withEvent({ ...tree, abandoned }, event), id, time);
}
