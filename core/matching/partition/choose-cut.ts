import { compareValues } from "../../aggregates/order.ts";
import type { Batch } from "../../batch/batch.ts";
import type { Value } from "../../protocol/data/reading.ts";
import { valueAt } from "../../sql/evaluate/cursor.ts";
import { axisOf } from "../cover/axis.ts";
import { type Box, termOn } from "../cover/boxes.ts";
import { type Bound, compareBounds, endOf, leastValue, type Span, startOf } from "../cover/spans.ts";
import type { Filter } from "../filter.ts";
import { type Cut, clip, type KdTree, partsOf } from "./kd-tree.ts";

const fieldsPerTreeMax = 2;
const fieldsTriedMax = 8;
/** A cut must leave the heavier half no more than this share of the load. */
const heavierShareMax = 0.75;

/** Where one reading or filter lies along a field. It counts towards each half that it overlaps. */
interface Extent {
  start: Value;
  end: Bound;
}

/**
 * Chooses how to split an overloaded part. Among the fields that can divide the load, it picks the one that most
 * filters constrain. The rows of `samples` must all lie in the part.
 */
export function chooseCut<Part>(
  tree: KdTree<Part>,
  part: Part,
  filters: Filter[],
  samples: Batch[],
  relieve: "readings" | "filters",
): Cut | undefined {
  const allCovers = filters.map(({ cover }) => cover);
  const covers = clipToPart(tree, part, allCovers).filter((cover) => cover.length > 0);
  const inUse = new Set(fieldsOf(tree));
  // A cut along `time` would soon have every new reading on one side.
  const isUsable = (field: string) => field !== "time" && (inUse.size < fieldsPerTreeMax || inUse.has(field));

  const choices = [...countConstraints(covers)]
    .filter(([field]) => isUsable(field))
    .sort(([, left], [, right]) => right - left)
    .slice(0, fieldsTriedMax)
    .flatMap(([field, filterCount]) => {
      const ofFilters = covers.map((cover) => extentOfCover(cover, field));
      const at = balance(relieve === "filters" ? ofFilters : samples.flatMap((batch) => extentsOfRows(batch, field)));
      return at === undefined ? [] : [{ cut: { field, at }, filterCount, heavier: heavierHalf(ofFilters, at) }];
    });
  return choices.sort((left, right) => right.filterCount - left.filterCount || left.heavier - right.heavier)[0]?.cut;
}

function clipToPart<Part>(tree: KdTree<Part>, part: Part, covers: Box[][]): Box[][] {
  if ("part" in tree) return tree.part === part ? covers : [];
  const side = partsOf(tree.below).includes(part) ? "below" : "above";
  const clipped = covers.map((cover) => clip(cover, tree.cut, side));
  return clipToPart(tree[side], part, clipped);
}

function fieldsOf(tree: KdTree<unknown>): string[] {
  return "part" in tree ? [] : [tree.cut.field, ...fieldsOf(tree.below), ...fieldsOf(tree.above)];
}

/** How many of the covers have a term on each field. */
function countConstraints(covers: readonly Box[][]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const cover of covers) {
    const fields = new Set(cover.flat().map(({ field }) => field));
    for (const field of fields) counts.set(field, (counts.get(field) ?? 0) + 1);
  }
  return counts;
}

function extentOfCover(cover: Box[], field: string): Extent {
  const spans = cover.flatMap((box): Span[] => termOn(box, field)?.spans ?? [leastValue, null]);
  return {
    start: spans.map(startOf).reduce((least, start) => (compareValues(start, least) < 0 ? start : least)),
    end: spans.map(endOf).reduce((most, end) => (compareBounds(end, most) > 0 ? end : most)),
  };
}

function extentsOfRows(batch: Batch, field: string): Extent[] {
  const column = axisOf(batch, field);
  return Array.from({ length: batch.count }, (_, row) => {
    const value = valueAt(batch, column, row);
    return { start: value, end: endOf(value) };
  });
}

/** The cut value that minimises the heavier half, if that is light enough. Only starts of extents need be tried. */
function balance(extents: readonly Extent[]): Value | undefined {
  const starts = extents.map(({ start }) => start).sort(compareValues);
  const ends = extents.map(({ end }) => end).sort(compareBounds);
  let best: Value | undefined;
  let bestLoad = Math.floor(heavierShareMax * extents.length) + 1;
  let endedCount = 0;
  for (const [startedCount, at] of starts.entries()) {
    if (at === starts[startedCount - 1]) continue;
    while (compareBounds(ends[endedCount], at) <= 0) endedCount++;
    const load = Math.max(startedCount, extents.length - endedCount);
    if (load < bestLoad) [best, bestLoad] = [at, load];
  }
  return best;
}

function heavierHalf(extents: readonly Extent[], at: Value): number {
  const below = extents.filter(({ start }) => compareValues(start, at) < 0);
  const above = extents.filter(({ end }) => compareBounds(end, at) > 0);
  return Math.max(below.length, above.length);
}
