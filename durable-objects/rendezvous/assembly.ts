import { Partial } from "../../core/folds/partial.ts";
import { limits } from "../../core/protocol/limits.ts";
import { type Flag, type Published, published } from "../../core/protocol/result.ts";
import type { Query } from "../../core/windows/query-set.ts";
import { blockMsOf } from "./blocks.ts";
import type { Panes } from "./panes.ts";

/**
 * Merges a query's panes into windows. Open hopping windows all end in the same few panes, so when asked for them
 * newest first it extends the last window and does not start again. Use one only while the panes stand still.
 */
export class Assembler {
  /** A measure of the merging done so far, in the units of `Partial.weight`. */
  work = 0;
  readonly #query: Query;
  readonly #panes: Panes;
  #last: { start: number; newestPane: number; partial: Partial } | undefined;

  constructor(query: Query, panes: Panes) {
    this.#query = query;
    this.#panes = panes;
  }

  /** Valid until the next call. */
  window(start: number): Partial {
    const { plan, fold, groupsMax } = this.#query;
    const end = start + plan.window.lengthMs;
    const last = this.#last && start <= this.#last.start && this.#last.newestPane < end ? this.#last : undefined;
    const partial = last?.partial ?? Partial.empty(plan, groupsMax);
    this.#addSpan(partial, start, Math.min(end, last?.start ?? end));
    const [newestPane = start] = this.#panes.starts(fold, start, end, { reverse: true, limit: 1 });
    this.#last = { start, newestPane, partial };
    return partial;
  }

  #addSpan(partial: Partial, from: number, to: number): void {
    const query = this.#query;
    const blockMs = blockMsOf(query) ?? Number.POSITIVE_INFINITY;
    const blocksFrom = to - from < blockMs ? to : Math.ceil(from / blockMs) * blockMs;
    this.#addPanes(partial, from, blocksFrom);
    let next = blocksFrom;
    for (; next + blockMs <= to; next += blockMs) {
      const make = () => this.#addPanes(Partial.empty(query.plan, query.groupsMax), next, next + blockMs);
      this.#merge(partial, this.#panes.blocks.get(query, next, make));
    }
    this.#addPanes(partial, next, to);
  }

  #addPanes(partial: Partial, from: number, to: number): Partial {
    const { fold } = this.#query;
    for (const start of from < to ? this.#panes.starts(fold, from, to) : []) {
      for (const layer of this.#panes.get(fold, start).layersFor(this.#query)) this.#merge(partial, layer);
    }
    return partial;
  }

  #merge(partial: Partial, other: Partial): void {
    partial.merge(other);
    partial.shrinkTo(limits.groupBytesMax);
    this.work += other.weight;
  }
}

export interface Edition {
  start: number;
  /** 0 for an open window. */
  revision: number;
  complete: boolean;
  midway: boolean;
  doubted: boolean;
  madeAt: number;
}

export function publish(query: Query, partial: Partial, edition: Edition): Published {
  const { start, revision, complete, madeAt } = edition;
  const finished = query.plan.finish(partial.readingCount > 0 ? partial : undefined);
  const end = start + query.plan.window.lengthMs;
  const flags: Flag[] = [];
  if (edition.midway) flags.push("started_midway");
  if (finished.other) flags.push("overflow");
  if (edition.doubted) flags.push("failover");
  const { name, version } = query;
  const empty = finished.readingCount === 0;
  return published({ query: name, version, start, end, complete, revision, flags, madeAt, empty }, finished);
}
