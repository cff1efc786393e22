import type { PartialAggregate } from "../../../core/folds/partial-aggregate.ts";
import type { PaneSet, Query } from "../../../core/folds/query-set.ts";
import { endOfWindow, paneStartAt, spanOfPane, wholePanes } from "../../../core/windows/bounds.ts";
import { type Block, blockLengthsOf, blocksAsPanes } from "./blocks.ts";
import { emptyPartialOf, mergeWithinLimit } from "./pane.ts";
import type { Panes } from "./panes.ts";

/** Steps for each byte of a partial's weight, and for each storage look-up. */
const stepsPer = { mergedByte: 1 / 12, storedByte: 1 / 3, lookUp: 1500 } as const;

export interface AssemblyOptions {
  /** Blocks that end by this time are unlikely to change, so they are worth storing. */
  settledThrough: number;
  /** Past this many steps, no further block is started. The blocks built so far are kept for the next try. */
  stepsMax?: number;
  /** Also stores the blocks that stragglers have changed. That is worth doing once for each window, as it closes. */
  storesChangedBlocks?: boolean;
}

class OutOfSteps extends Error {}

/** Merges a query's panes into one window. Use an instance once, and only while the panes do not change. */
export class WindowAssembly {
  /** The work done so far. */
  steps = 0;
  /** The part of `steps` that does not depend on which blocks were already built. */
  windowSteps = 0;
  readonly #query: Query;
  readonly #set: PaneSet;
  readonly #panes: Panes;
  readonly #options: AssemblyOptions;

  constructor(query: Query, set: PaneSet, panes: Panes, options: AssemblyOptions) {
    this.#query = query;
    this.#set = set;
    this.#panes = panes;
    this.#options = options;
  }

  /** The window's aggregates, which the caller must not change. Undefined if the steps ran out. */
  window(start: number): PartialAggregate | undefined {
    const { window } = this.#set.plan;
    const end = endOfWindow(window, start);
    const [lastPane] = this.#starts(start, end, { reverse: true, limit: 1 });
    if (lastPane === undefined) return emptyPartialOf(this.#set);
    try {
      if (window.lengthMs > window.paneMs)
        return this.#merged(this.#parts(start, spanOfPane(window, lastPane).to, blockLengthsOf(this.#query)), true);
    } catch (error) {
      if (error instanceof OutOfSteps) return undefined;
      throw error;
    }
    const layers = this.#panes.layersFor(this.#query, this.#set, start);
    return layers.length === 1 ? layers[0] : this.#merged(layers);
  }

  /** The fewest blocks and panes that make up [from, to), one at a time, since together they may not fit in memory. */
  *#parts(from: number, to: number, blockLengths: number[]): Generator<PartialAggregate> {
    const [lengthMs, ...shorter] = blockLengths;
    if (from >= to) return;
    if (lengthMs === undefined) {
      for (const start of this.#starts(from, to)) yield* this.#panes.layersFor(this.#query, this.#set, start);
      return;
    }
    const blocks = blocksAsPanes(this.#query, lengthMs);
    const [first, end] = [wholePanes(blocks, { from, to: from }).to, paneStartAt(blocks, to)];
    if (first >= end) return yield* this.#parts(from, to, shorter);
    yield* this.#parts(from, first, shorter);
    for (let start = first; start < end; start = spanOfPane(blocks, start).to)
      yield* this.#block({ start, lengthMs }, shorter);
    yield* this.#parts(end, to, shorter);
  }

  *#block(block: Block, shorter: number[]): Generator<PartialAggregate> {
    const { settledThrough, stepsMax = Number.POSITIVE_INFINITY, storesChangedBlocks } = this.#options;
    const end = spanOfPane(blocksAsPanes(this.#query, block.lengthMs), block.start).to;
    const existing = this.#panes.blocks.get(this.#query, block);
    if (!existing && this.#starts(block.start, end, { limit: 1 }).length === 0) return;
    if (!existing && this.steps > stepsMax) throw new OutOfSteps();
    const partial = existing?.partial ?? this.#merged(this.#parts(block.start, end, shorter));
    const stores = end <= settledThrough && (!existing || (storesChangedBlocks === true && !existing.stored));
    if (stores || !existing) this.#panes.blocks.set(this.#query, block, partial, stores);
    if (stores) this.steps += partial.weight * stepsPer.storedByte + stepsPer.lookUp;
    yield partial;
  }

  #merged(parts: Iterable<PartialAggregate>, isWindow = false): PartialAggregate {
    const whole = emptyPartialOf(this.#set);
    for (const part of parts) {
      mergeWithinLimit(whole, part);
      this.steps += part.weight * stepsPer.mergedByte;
      if (isWindow) this.windowSteps += part.weight * stepsPer.mergedByte;
    }
    return whole;
  }

  #starts(from: number, to: number, options?: { limit: number; reverse?: boolean }): readonly number[] {
    this.steps += stepsPer.lookUp;
    return this.#panes.starts(this.#set, from, to, options);
  }
}
