import RBush, { type BBox } from "rbush";
import type { Batch } from "../../batch/batch.ts";
import { append } from "../../lists.ts";
import { valueAt } from "../../sql/evaluate/cursor.ts";
import { axisOf } from "../cover/axis.ts";
import { isRange, type Span, startOf } from "../cover/spans.ts";
import type { IndexPath } from "./index-path.ts";

interface Rectangle<Target> extends BBox {
  readonly path: IndexPath<Target>;
}

/** The tree multiplies lengths, so coordinates are clamped to keep areas finite. */
const coordinateMax = 1e150;

/**
 * An R-tree of the paths that have ranges on the same one or two fields. It is built in bulk when first searched, and
 * again once half of it has changed. Until then a deleted path stays in it and is ignored, since finding it among many
 * equal rectangles would take a scan.
 */
export class RangeTree<Target> {
  readonly #fields: readonly string[];
  readonly #paths = new Set<IndexPath<Target>>();
  #tree: RBush<Rectangle<Target>> | undefined;
  #changesLeft = 0;

  constructor(fields: readonly string[]) {
    this.#fields = fields;
  }

  get isEmpty(): boolean {
    return this.#paths.size === 0;
  }

  /** A path that was deleted must not be added again. */
  add(path: IndexPath<Target>): void {
    if (this.#paths.has(path)) return;
    this.#paths.add(path);
    this.#noteChange();
    if (this.#tree) for (const rectangle of rectanglesOf(path)) this.#tree.insert(rectangle);
  }

  delete(path: IndexPath<Target>): void {
    if (this.#paths.delete(path)) this.#noteChange();
  }

  /** As `FilterTrie.search`. */
  search(batch: Batch, rows: number[], found: Map<Target, number[][]>): void {
    const tree = this.#tree ?? this.#build();
    const xColumn = axisOf(batch, this.#fields[0]!);
    const yColumn = axisOf(batch, this.#fields.at(-1)!);
    const hits = new Map<Target, number[]>();
    for (const row of rows) {
      const x = valueAt(batch, xColumn, row);
      const y = valueAt(batch, yColumn, row);
      if (typeof x !== "number" || typeof y !== "number") continue;
      for (const { path } of tree.search({ minX: clamp(x), minY: clamp(y), maxX: clamp(x), maxY: clamp(y) })) {
        if (this.#paths.has(path) && hits.get(path.target)?.at(-1) !== row) append(hits, path.target, row);
      }
    }
    for (const [target, targetRows] of hits) append(found, target, targetRows);
  }

  #build(): RBush<Rectangle<Target>> {
    this.#tree = new RBush<Rectangle<Target>>().load([...this.#paths].flatMap(rectanglesOf));
    this.#changesLeft = this.#paths.size >> 1;
    return this.#tree;
  }

  #noteChange(): void {
    if (--this.#changesLeft < 0) this.#tree = undefined;
  }
}

/** A lone field serves as both axes: flat rectangles would leave the tree no areas to compare. */
function rectanglesOf<Target>(path: IndexPath<Target>): Rectangle<Target>[] {
  const [across, up] = path.ranged;
  return across!.spans.flatMap((x) =>
    (up?.spans ?? [x]).map((y) => ({ minX: lowOf(x), minY: lowOf(y), maxX: highOf(x), maxY: highOf(y), path })),
  );
}

function lowOf(span: Span): number {
  return clamp(startOf(span) as number);
}

function highOf(span: Span): number {
  const high = isRange(span) ? span.to : span;
  return typeof high === "number" ? clamp(high) : coordinateMax;
}

function clamp(coordinate: number): number {
  return Math.min(Math.max(coordinate, -coordinateMax), coordinateMax);
}
