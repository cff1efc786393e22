import type { TransferIds } from "../protocol/data/transfer.ts";
import { limits } from "../protocol/limits.ts";
import { type Host, hosts } from "../protocol/regions.ts";
import { ownsAny, reassign } from "./slots.ts";
import {
  cellOf,
  childrenOf,
  handoverOf,
  labelOf,
  leavesOf,
  rootId,
  type Tree,
  type TreeCell,
  type TreeEvent,
} from "./tree.ts";

/*
 * Every change that a cell can make to its tree. Each returns the same tree if the change is no longer possible or
 * has been made already, so that it can be retried after a lost race or a lost reply.
 */

export const childrenMax = 32;
/** Bounds the depth of calls. It allows far more leaves than a stream may have. */
const levelsMax = 4;

type Cause = Pick<TreeEvent, "time" | "reason">;

/** The host of a new inner cell, until `placeNewBranches` gives it one. */
export const unplaced = "";

/** The leaf that receives a handover's slots: an existing one, or a new one. */
export type HandoverTarget =
  { type: "merge"; into: number } | { type: "split" | "migrate"; host: Host; parent: number };

export function beginHandover(tree: Tree, id: number, from: number, target: HandoverTarget, time: number): Tree {
  const sender = cellOf(tree, from);
  if (!sender || sender.deposed || handoverOf(tree, from)) return tree;
  const listing = (to: number) => [...tree.handovers, { id, from, to, type: target.type }];
  if (target.type === "merge") {
    return handoverOf(tree, target.into) || !ownsAny(tree.owners, target.into)
      ? tree
      : { ...tree, handovers: listing(target.into) };
  }
  if (target.type === "split" && leavesOf(tree).length >= limits.leavesMax) return tree;
  const parent = cellOf(tree, target.parent) ? target.parent : sender.parent;
  const leaf = { id: tree.nextId, parent, level: 0, host: target.host };
  return rebalance({ ...tree, cells: [...tree.cells, leaf], nextId: leaf.id + 1, handovers: listing(leaf.id) }, time);
}

export function commitHandover(tree: Tree, id: number, slots: readonly number[], cause: Cause): Tree {
  const handover = tree.handovers.find((listed) => listed.id === id);
  if (!handover) return tree;
  const { from, to, type } = handover;
  const owners = reassign(tree.owners, slots, to);
  const handovers = tree.handovers.filter((listed) => listed !== handover);
  const { host } = cellOf(tree, to)!;
  const target = host === cellOf(tree, from)!.host ? labelOf(to) : `${labelOf(to)} in ${host}`;
  const reason = `${cause.reason}, so it handed ${type === "split" ? slots.length : "its"} slots to ${target}.`;
  const cells = tree.cells.map((cell) => (cell.id === from || cell.id === to ? { ...cell, committed: id } : cell));
  return withEvent({ ...tree, cells, owners, handovers }, { time: cause.time, type, cell: from, reason });
}

/** Also removes the receiving leaf, if it was created for the handover. */
export function abortHandover(tree: Tree, from: number, time: number): Tree {
  const handover = tree.handovers.find((listed) => listed.from === from);
  if (!handover) return tree;
  const rest = { ...tree, handovers: tree.handovers.filter((listed) => listed !== handover) };
  return handover.type === "merge" ? rest : retireLeaf(rest, handover.to, time);
}

/** `taken` names the last transfers that the leaf took. */
export function retireLeaf(tree: Tree, id: number, time: number, taken: TransferIds = {}): Tree {
  if (!cellOf(tree, id) || ownsAny(tree.owners, id) || handoverOf(tree, id)) return tree;
  const cells = tree.cells.filter((cell) => cell.id !== id);
  const transferred: TransferIds = {};
  for (const sender of [rootId, ...cells.map((cell) => cell.id)]) {
    const last = Math.max(tree.transferred?.[sender] ?? 0, taken[sender] ?? 0);
    if (last > 0) transferred[sender] = last;
  }
  return rebalance({ ...tree, cells, transferred }, time);
}

/** Moves some children of an inner cell, or of the root, to a new cell. */
export function splitBranch(tree: Tree, id: number, moved: readonly number[], cause: Cause): Tree {
  const children = childrenOf(tree, id).map((child) => child.id);
  const possible =
    moved.length >= 2 && children.length - moved.length >= 2 && moved.every((child) => children.includes(child));
  return possible ? rebalance(divide(tree, id, moved, cause), cause.time) : tree;
}

/** Gives all of an inner cell's children to a sibling. */
export function mergeBranch(tree: Tree, id: number, into: number, cause: Cause): Tree {
  const [sender, target] = [cellOf(tree, id), cellOf(tree, into)];
  if (!sender || !target || sender.parent !== target.parent || sender.level > target.level) return tree;
  const reason = `${cause.reason}, so it handed its children to ${labelOf(into)}.`;
  return rebalance(dissolve(tree, id, into, { time: cause.time, reason }), cause.time);
}

/** A Durable Object cannot move, so the inner cell is replaced by a new one on `host`. */
export function moveBranch(tree: Tree, id: number, host: Host, { time, reason }: Cause): Tree {
  const cell = cellOf(tree, id);
  if (!cell) return tree;
  const successor = { ...cell, id: tree.nextId, host, replicas: [] };
  const outcome = `${reason}, so ${labelOf(successor.id)} in ${host} took its place.`;
  const moved = { ...replaceBranch(tree, id, successor), nextId: successor.id + 1 };
  return withEvent(moved, { time, type: "migrate", cell: id, reason: outcome });
}

export function updateCell(tree: Tree, id: number, change: Partial<TreeCell>): Tree {
  return { ...tree, cells: tree.cells.map((cell) => (cell.id === id ? { ...cell, ...change } : cell)) };
}

/** Puts `successor` in an inner cell's place, and gives it that cell's children. */
export function replaceBranch(tree: Tree, id: number, successor: TreeCell): Tree {
  const cells = tree.cells.map((cell) =>
    cell.id === id ? successor : cell.parent === id ? { ...cell, parent: successor.id } : cell,
  );
  return { ...tree, cells };
}

/** Picks half of `cells`, so that cells on the same host or on nearby hosts mostly stay together. */
export function halfByHost(cells: TreeCell[]): number[] {
  // The hosting regions are listed in their order around the world.
  const rank = ({ host }: TreeCell) => (hosts as readonly Host[]).indexOf(host);
  const sorted = cells.toSorted(
    (left, right) => rank(left) - rank(right) || (left.host < right.host ? -1 : left.host > right.host ? 1 : 0),
  );
  return sorted.slice(Math.ceil(sorted.length / 2)).map(({ id }) => id);
}

/** Restores the tree's shape: splits each parent with too many children, and removes each needless inner cell. */
export function rebalance(start: Tree, time: number): Tree {
  for (let tree = start; ; ) {
    const branches = [rootId, ...tree.cells.filter(({ level }) => level > 0).map(({ id }) => id)];
    const before = tree;
    for (const id of branches) {
      const children = childrenOf(tree, id);
      const cell = cellOf(tree, id);
      if (children.length > childrenMax) {
        tree = divide(tree, id, halfByHost(children), { time, reason: `It had ${children.length} children` });
      } else if (cell && (children.length < 2 || childrenOf(tree, cell.parent).length === 1)) {
        const why = children.length < 2 ? "It had one child left" : "It was an only child";
        tree = dissolve(tree, id, cell.parent, { time, reason: `${why}, so ${labelOf(cell.parent)} took its place.` });
      }
      if (tree !== before) break;
    }
    if (tree === before) return tree;
  }
}

/** An inner cell splits by getting a sibling. The root cannot, so it gets a new level of two cells below it. */
function divide(tree: Tree, id: number, moved: readonly number[], { time, reason }: Cause): Tree {
  const children = childrenOf(tree, id);
  const level = 1 + Math.max(...children.map((child) => child.level));
  const model = { parent: cellOf(tree, id)?.parent ?? rootId, level: cellOf(tree, id)?.level ?? level, host: unplaced };
  if (model.level > levelsMax) return tree;
  const made = id === rootId ? [tree.nextId, tree.nextId + 1] : [tree.nextId];
  const [first, second] = id === rootId ? made : [id, tree.nextId];
  const cells = tree.cells.map((cell) =>
    cell.parent === id ? { ...cell, parent: moved.includes(cell.id) ? second! : first! } : cell,
  );
  const outcome =
    id === rootId
      ? `${labelOf(first!)} and ${labelOf(second!)} now stand between it and them`
      : `it handed ${moved.length} of its children to ${labelOf(second!)}`;
  const added = made.map((newId) => ({ ...model, id: newId }));
  const grown = { ...tree, cells: [...cells, ...added], nextId: tree.nextId + made.length };
  return withEvent(grown, { time, type: "split", cell: id, reason: `${reason}, so ${outcome}.` });
}

function dissolve(tree: Tree, id: number, successor: number, cause: Cause): Tree {
  const cells = tree.cells
    .filter((cell) => cell.id !== id)
    .map((cell) => (cell.parent === id ? { ...cell, parent: successor } : cell));
  return withEvent({ ...tree, cells }, { ...cause, type: "merge", cell: id });
}

export function withEvent(tree: Tree, event: TreeEvent): Tree {
  return { ...tree, events: [...tree.events, event].slice(-limits.eventsListedMax) };
}
