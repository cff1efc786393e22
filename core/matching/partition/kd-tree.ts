import { compareValues } from "../../aggregates/order.ts";
import type { Batch } from "../../batch/batch.ts";
import type { Value } from "../../protocol/data/reading.ts";
import { valueAt } from "../../sql/evaluate/cursor.ts";
import { axisOf } from "../cover/axis.ts";
import { type Box, termOn } from "../cover/boxes.ts";
import { intersect, leastValue, range } from "../cover/spans.ts";

/** Values before `at`, in the order of `compareValues`, lie below. The rest, including NULL, lie above. */
export interface Cut {
  field: string;
  at: Value;
}

/** A k-d tree that gives every possible reading one part. Never changed in place; parts are compared by identity. */
export type KdTree<Part> = { part: Part } | { cut: Cut; below: KdTree<Part>; above: KdTree<Part> };

export function partsOf<Part>(tree: KdTree<Part>): Part[] {
  return "part" in tree ? [tree.part] : [...partsOf(tree.below), ...partsOf(tree.above)];
}

/** The parts in which a reading inside the cover could fall. */
export function overlapping<Part>(tree: KdTree<Part>, cover: Box[]): Part[] {
  if (cover.length === 0) return [];
  if ("part" in tree) return [tree.part];
  return [
    ...overlapping(tree.below, clip(cover, tree.cut, "below")),
    ...overlapping(tree.above, clip(cover, tree.cut, "above")),
  ];
}

/** The part of a cover on one side of a cut. A box with no term on the field stays whole. */
export function clip(cover: Box[], { field, at }: Cut, side: "below" | "above"): Box[] {
  const half = side === "below" ? range(leastValue, at) : [...range(at, null), null];
  return cover.flatMap((box) => {
    const term = termOn(box, field);
    if (!term) return [box];
    const spans = intersect(term.spans, half);
    return spans.length === 0 ? [] : [box.with(box.indexOf(term), { field, spans })];
  });
}

/** Groups rows by their part, keeping their order. The result may share `rows`. Parts with no rows are absent. */
export function distribute<Part>(tree: KdTree<Part>, batch: Batch, rows: Uint16Array): Map<Part, Uint16Array> {
  if (rows.length === 0) return new Map();
  if ("part" in tree) return new Map([[tree.part, rows]]);
  const { field, at } = tree.cut;
  const column = axisOf(batch, field);
  const below = new Uint16Array(rows.length);
  const above = new Uint16Array(rows.length);
  let belowCount = 0;
  let aboveCount = 0;
  for (const row of rows) {
    if (compareValues(valueAt(batch, column, row), at) < 0) below[belowCount++] = row;
    else above[aboveCount++] = row;
  }
  return new Map([
    ...distribute(tree.below, batch, below.slice(0, belowCount)),
    ...distribute(tree.above, batch, above.slice(0, aboveCount)),
  ]);
}

export function replacePart<Part>(tree: KdTree<Part>, part: Part, by: KdTree<Part>): KdTree<Part> {
  if ("part" in tree) return tree.part === part ? by : tree;
  return { cut: tree.cut, below: replacePart(tree.below, part, by), above: replacePart(tree.above, part, by) };
}

/** The other half of a part's cut, if that is a part too. */
export function siblingOf<Part>(tree: KdTree<Part>, part: Part): Part | undefined {
  if ("part" in tree) return undefined;
  const { below, above } = tree;
  if (!("part" in below && "part" in above)) return siblingOf(below, part) ?? siblingOf(above, part);
  if (below.part === part) return above.part;
  return above.part === part ? below.part : undefined;
}

/** Replaces a part and its sibling by `merged`. Changes nothing if the part has no sibling. */
export function mergeParts<Part>(tree: KdTree<Part>, part: Part, merged: Part): KdTree<Part> {
  if ("part" in tree) return tree;
  const { cut, below, above } = tree;
  if ("part" in below && "part" in above && (below.part === part || above.part === part)) return { part: merged };
  return { cut, below: mergeParts(below, part, merged), above: mergeParts(above, part, merged) };
}
