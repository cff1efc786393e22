import { type Spans, type TimeSpan, without } from "../../../core/archive/spans.ts";
import type { PaneSet } from "../../../core/folds/query-set.ts";
import { revisableMsOf, type Tuning } from "../../../core/protocol/metadata/settings.ts";
import { earliestMs, never } from "../../../core/protocol/time.ts";
import type { Tunables } from "../../../core/protocol/tunables.ts";
import type { Tree } from "../../../core/tree/tree.ts";
import { endOfWindow, paneStartAt } from "../../../core/windows/bounds.ts";
import {
  type ArchiveGaps,
  Coverage,
  type CoverageState,
  firstPaneNeededAfter,
  newCoverageState,
} from "../rebuild/coverage.ts";
import type { AggregateStore } from "./aggregate-store.ts";

/** While old readings keep coming, a set's old panes are kept up to this size, which saves rebuilding them for each. */
const oldPaneBytesMax = 64 * 1024 * 1024;

interface KeeperContext {
  readonly tuning: Tuning;
  readonly tunables: Tunables;
  readonly gaps: ArchiveGaps;
  readonly tree: Tree;
  /** On a manual clock, windows that end by this time are closed for good, and need no panes. */
  readonly sealed: number;
}

/** Decides how long each pane set's panes are kept, drops them, and keeps the set's `Coverage`. */
export class PaneKeeper {
  /** By pane set. The owner stores it in every commit that changes panes other than by a parcel. */
  readonly state: Record<string, CoverageState>;
  readonly #aggregates: AggregateStore;
  readonly #context: () => KeeperContext;

  constructor(aggregates: AggregateStore, state: PaneKeeper["state"], context: () => KeeperContext) {
    this.state = state;
    this.#aggregates = aggregates;
    this.#context = context;
  }

  /** Must follow every change of the queries, before any parcel. New queries start with `closedThrough`. */
  queriesChanged(closedThrough: number): void {
    const { paneSets } = this.#aggregates.querySet;
    for (const id of Object.keys(this.state)) if (!paneSets.has(id)) delete this.state[id];
    for (const set of paneSets.values()) this.state[set.id] ??= newCoverageState(set, this.#aggregates, closedThrough);
  }

  coverageOf(set: PaneSet): Coverage {
    return new Coverage(set, this.state[set.id]!, this.#context().gaps, this.#keepMs(set));
  }

  /** The set's windows that end by this time are old: their panes are dropped unless something is waiting for them. */
  oldThrough(set: PaneSet, now: number): number {
    const { tuning, sealed, tree } = this.#context();
    if (tuning.clock === "wall") return now - this.#keepMs(set);
    // A leaf that is away may bring readings for sealed windows.
    return tree.cells.some(({ deposed }) => deposed && now < deposed.time + this.#keepMs(set)) ? earliestMs : sealed;
  }

  /** When the set's last pane can be dropped on the wall clock, or undefined if it has none. */
  expiryAt(set: PaneSet): number | undefined {
    const [last] = this.#aggregates.panes.starts(set, -never, never, { reverse: true, limit: 1 });
    if (last === undefined) return undefined;
    return Math.max(endOfWindow(set.plan.window, last) + this.#keepMs(set), this.state[set.id]!.keepUntil);
  }

  /** Within a checkpoint, drops the old panes that are not `needed`. `dropping` is told of each span first. */
  expire(now: number, needed: (set: PaneSet) => TimeSpan[], dropping: (set: PaneSet, span: TimeSpan) => void): void {
    const aggregates = this.#aggregates;
    const { panes, querySet } = aggregates;
    for (const fold of querySet.folds.values()) {
      let droppedBefore = never;
      for (const set of fold.paneSets) {
        const coverage = this.coverageOf(set);
        const keeps = now < coverage.keepUntil && panes.bytesOfSet(set) < oldPaneBytesMax;
        const unneeded = keeps ? [] : this.#unneeded(set, now, needed(set));
        for (const span of unneeded) {
          dropping(set, span);
          const dropped = panes.drop(set, span);
          if (!dropped) continue;
          coverage.dropped(dropped, span);
          const { window } = set.plan;
          const lastEnd = endOfWindow(window, paneStartAt(window, dropped.to - 1));
          aggregates.finalThrough = Math.max(aggregates.finalThrough, lastEnd);
        }
        if (set.kind === "layered")
          droppedBefore = Math.min(droppedBefore, unneeded[0]?.from === -never ? unneeded[0].to : -never);
      }
      panes.dropOfFold(fold, droppedBefore);
    }
  }

  #unneeded(set: PaneSet, now: number, needed: TimeSpan[]): Spans {
    const to = firstPaneNeededAfter(set, this.oldThrough(set, now));
    return needed.reduce(without, [{ from: -never, to }]);
  }

  /** A long window costs more to rebuild, and one with readings that are in no archive cannot be rebuilt at all. */
  #keepMs({ kind, plan }: PaneSet): number {
    const { tuning, tunables } = this.#context();
    return Math.max(
      kind === "layered" ? revisableMsOf(tuning) : tuning.waitMs + tunables.paneMs,
      plan.window.lengthMs / 4,
    );
  }
}
