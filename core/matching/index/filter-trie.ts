import type { Batch } from "../../batch/batch.ts";
import { append, getOrCreate } from "../../lists.ts";
import type { Value } from "../../protocol/data/reading.ts";
import { valueAt } from "../../sql/evaluate/cursor.ts";
import { axisOf } from "../cover/axis.ts";
import { type IndexPath, keyOf } from "./index-path.ts";
import { RangeTree } from "./range-tree.ts";

/** Up to this many paths are cheaper to test than to index. */
const listedMax = 4;

/** Divides rows by one field's value, or by a prefix of its text. */
interface Branch<Target> {
  readonly field: string;
  readonly prefixLength: number | undefined;
  readonly children: Map<Value, FilterTrie<Target>>;
}

interface Indexed<Target> {
  readonly branches: Map<string, Branch<Target>>;
  readonly trees: Map<string, RangeTree<Target>>;
  /** Paths with no term left. */
  readonly terminal: Set<IndexPath<Target>>;
}

/**
 * Finds the index paths that a reading may match. A node starts as a list. Once that is too long, each path goes to a
 * child node by its next keyed term, and after its last into an R-tree. So a term that every filter shares costs one
 * look-up, and the more selective terms after it are still indexed.
 */
export class FilterTrie<Target> {
  /** How many keyed terms of each path the nodes above have used. */
  readonly #depth: number;
  #content: IndexPath<Target>[] | Indexed<Target> = [];

  constructor(depth = 0) {
    this.#depth = depth;
  }

  add(path: IndexPath<Target>): void {
    const content = this.#content;
    if (!Array.isArray(content)) this.#index(content, path);
    else if (content.includes(path)) return;
    else if (content.length < listedMax) this.#content = content.concat(path);
    else {
      this.#content = { branches: new Map(), trees: new Map(), terminal: new Set() };
      for (const listed of [...content, path]) this.add(listed);
    }
  }

  delete(path: IndexPath<Target>): void {
    const content = this.#content;
    if (Array.isArray(content)) this.#content = content.filter((listed) => listed !== path);
    else {
      this.#unindex(content, path);
      if (content.branches.size + content.trees.size + content.terminal.size === 0) this.#content = [];
    }
  }

  get isEmpty(): boolean {
    return Array.isArray(this.#content) && this.#content.length === 0;
  }

  /** Adds each target's candidate rows to `found`. The lists keep the order of `rows`, and may be shared. */
  search(batch: Batch, rows: number[], found: Map<Target, number[][]>): void {
    const content = this.#content;
    if (Array.isArray(content)) {
      for (const { target } of content) append(found, target, rows);
      return;
    }
    for (const { target } of content.terminal) append(found, target, rows);
    for (const tree of content.trees.values()) tree.search(batch, rows, found);
    for (const branch of content.branches.values()) {
      for (const [child, childRows] of groupByChild(branch, batch, rows)) child.search(batch, childRows, found);
    }
  }

  #index({ branches, trees, terminal }: Indexed<Target>, path: IndexPath<Target>): void {
    const term = path.keyed[this.#depth];
    if (term) {
      const { field } = term;
      for (const span of term.spans) {
        const { value, prefixLength } = keyOf(span)!;
        const name = branchName(field, prefixLength);
        const { children } = getOrCreate(branches, name, () => ({ field, prefixLength, children: new Map() }));
        getOrCreate(children, value, () => new FilterTrie<Target>(this.#depth + 1)).add(path);
      }
    } else if (path.ranged.length > 0) {
      getOrCreate(trees, treeName(path), () => new RangeTree<Target>(path.ranged.map(({ field }) => field))).add(path);
    } else terminal.add(path);
  }

  #unindex({ branches, trees, terminal }: Indexed<Target>, path: IndexPath<Target>): void {
    const term = path.keyed[this.#depth];
    if (term) {
      for (const span of term.spans) {
        const { value, prefixLength } = keyOf(span)!;
        const name = branchName(term.field, prefixLength);
        const children = branches.get(name)?.children;
        if (children) deleteFrom(children, value, path);
        if (children?.size === 0) branches.delete(name);
      }
    } else if (path.ranged.length > 0) deleteFrom(trees, treeName(path), path);
    else terminal.delete(path);
  }
}

function groupByChild<Target>(branch: Branch<Target>, batch: Batch, rows: number[]): Map<FilterTrie<Target>, number[]> {
  const { field, prefixLength, children } = branch;
  const column = axisOf(batch, field);
  const groups = new Map<FilterTrie<Target>, number[]>();
  for (const row of rows) {
    const value = valueAt(batch, column, row);
    const child = children.get(prefixLength && typeof value === "string" ? value.slice(0, prefixLength) : value);
    if (child) append(groups, child, row);
  }
  return groups;
}

function branchName(field: string, prefixLength = 0): string {
  return `${prefixLength} ${field}`;
}

function treeName({ ranged }: IndexPath<unknown>): string {
  return JSON.stringify(ranged.map(({ field }) => field));
}

/** Two spans of a path may share a key, so the child may have been deleted already. */
function deleteFrom<Key, Target>(
  places: Map<Key, FilterTrie<Target> | RangeTree<Target>>,
  key: Key,
  path: IndexPath<Target>,
) {
  const place = places.get(key);
  place?.delete(path);
  if (place?.isEmpty) places.delete(key);
}
