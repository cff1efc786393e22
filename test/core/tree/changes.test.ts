import { expect, test } from "vitest";
import {
  abortHandover,
  beginHandover,
  childrenMax,
  commitHandover,
  mergeBranch,
  retireLeaf,
  splitBranch,
} from "../../../core/tree/changes.ts";
import { ownerOf, ownsAny, slotCount, slotsOf } from "../../../core/tree/slots.ts";
import { cellOf, childrenOf, initialTree, leavesOf, rootId } from "../../../core/tree/tree.ts";
import { Random } from "../../../sim/platform/random.ts";

const cause = { time: 0, reason: "It was tested" };

function faultsOf(tree) {
  const faults = [];
  if (childrenOf(tree, rootId).length > childrenMax) faults.push("the root is crowded");
  for (const { id, parent, level } of tree.cells) {
    const children = childrenOf(tree, id).length;
    if (parent !== rootId && !(cellOf(tree, parent)?.level > level)) faults.push(`${id} has no parent above it`);
    if (level === 0 ? children > 0 : children < 2 || children > childrenMax)
      faults.push(`${id} has ${children} children`);
  }
  for (let slot = 0; slot < slotCount; slot += 37) {
    if (cellOf(tree, ownerOf(tree.owners, slot))?.level !== 0) faults.push(`slot ${slot} has no leaf`);
  }
  return faults;
}

test.each([1, 2, 3])("any run of changes keeps a sound tree, and each is idempotent (seed %i)", (seed) => {
  const random = new Random(seed);
  let tree = initialTree("enam");
  let version = 1;
  const apply = (change) => {
    tree = change(tree);
    expect(change(tree)).toBe(tree);
    expect(faultsOf(tree)).toEqual([]);
  };
  const handOver = (from, into, slots) => {
    const id = ++version;
    apply((current) =>
      beginHandover(
        current,
        id,
        from,
        into === undefined ? { type: "split", host: "enam", parent: -1 } : { type: "merge", into },
        0,
      ),
    );
    if (random.chance(0.1)) apply((current) => abortHandover(current, from, 0));
    apply((current) => commitHandover(current, id, slots, cause));
    if (!ownsAny(tree.owners, from)) apply((current) => retireLeaf(current, from, 0));
  };
  const reshape = () => {
    const { id, parent } = random.pick(tree.cells);
    const moved = childrenOf(tree, parent)
      .slice(0, 2)
      .map((child) => child.id);
    const sibling = random.pick(childrenOf(tree, parent));
    if (random.chance(0.03)) apply((current) => splitBranch(current, parent, moved, cause));
    else if (cellOf(tree, id).level > 0 && sibling.id !== id)
      apply((current) => mergeBranch(current, id, sibling.id, cause));
  };

  while (leavesOf(tree).length < 120) {
    const from = ownerOf(tree.owners, random.between(0, slotCount - 1));
    handOver(
      from,
      undefined,
      slotsOf(tree.owners, from).filter((_, index) => index % 2 === 1),
    );
    reshape();
  }
  expect(tree.cells.length).toBeGreaterThan(123);
  while (leavesOf(tree).length > 1) {
    const [from, into] = [random.pick(leavesOf(tree)).id, random.pick(leavesOf(tree)).id];
    if (from !== into) handOver(from, into, slotsOf(tree.owners, from));
    reshape();
  }
  expect(tree.cells).toMatchObject([{ parent: rootId }]);
});
