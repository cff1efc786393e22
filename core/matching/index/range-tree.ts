import RBush, { type BBox } from "rbush";
import type { Batch } from "../../batch/batch.ts";
import { append } from "../../lists.ts";
import { valueAt } from "../../sql/evaluate/cursor.ts";
import { axisOf } from "../cover/axis.ts";
import { isRange, type Span, startOf } from "../cover/spans.ts";
import type { IndexPath } from "./index-path.ts";

interface Rectangle<Target> extends BBox {
  readonly route: IndexPath<Target>;
}

/** The tree multiplies lengths, so coordinates are held to where an area stays finite. */
const coordinateMax = 1e150;

/**
 * An R-tree of the routes that range over the same one or two fields. It is built in bulk when first searched, and
 * again once half of it has changed. Till then a deleted route stays in it, ignored: among many equal rectangles,
 * finding one to remove would take a scan.
 */
export class RangeTree<Target> {
  readonly #fields: readonly string[];
  readonly #routes = new Set<IndexPath<Target>>();
  #tree: RBush<Rectangle<Target>> | undefined;
  #changesLeft = 0;

  constructor(fields: readonly string[]) {
    this.#fields = fields;
  }

  get isEmpty(): boolean {
    return this.#routes.size === 0;
  }

  /** A route that was deleted must not come back. */
  add(route: IndexPath<Target>): void {
    if (this.#routes.has(route)) return;
    this.#routes.add(route);
    this.#noteChange();
    if (this.#tree) for (const rectangle of rectanglesOf(route)) this.#tree.insert(rectangle);
  }

  delete(route: IndexPath<Target>): void {
    if (this.#routes.delete(route)) this.#noteChange();
  }

  /** As `Sieve.search`. */
  search(batch: Batch, rows: number[], found: Map<Target, number[][]>): void {
    const tree = this.#tree ?? this.#build();
    const xColumn = axisOf(batch, this.#fields[0]!);
    const yColumn = axisOf(batch, this.#fields.at(-1)!);
    const hits = new Map<Target, number[]>();
    for (const row of rows) {
      const x = valueAt(batch, xColumn, row);
      const y = valueAt(batch, yColumn, row);
      if (typeof x !== "number" || typeof y !== "number") continue;
      for (const { route } of tree.search({ minX: clamp(x), minY: clamp(y), maxX: clamp(x), maxY: clamp(y) })) {
        if (this.#routes.has(route) && hits.get(route.target)?.at(-1) !== row) append(hits, route.target, row);
      }
    }
    for (const [target, targetRows] of hits) append(found, target, targetRows);
  }

  #build(): RBush<Rectangle<Target>> {
    this.#tree = new RBush<Rectangle<Target>>().load([...this.#routes].flatMap(rectanglesOf));
    this.#changesLeft = this.#routes.size >> 1;
    return this.#tree;
  }

  #noteChange(): void {
    if (--this.#changesLeft < 0) this.#tree = undefined;
  }
}

/** A lone field serves as both axes: flat rectangles would leave the tree no areas to compare. */
function rectanglesOf<Target>(route: IndexPath<Target>): Rectangle<Target>[] {
  const [across, up] = route.ranged;
  return across!.spans.flatMap((x) =>
    (up?.spans ?? [x]).map((y) => ({ minX: lowOf(x), minY: lowOf(y), maxX: highOf(x), maxY: highOf(y), route })),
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
