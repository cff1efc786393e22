import { Failure } from "../../../cluster/errors.ts";
import { type Spans, spanHolding, type TimeSpan, within } from "../../../core/archive/spans.ts";
import { timesChanged } from "../../../core/attributes/changes.ts";
import type { PaneSet } from "../../../core/folds/query-set.ts";
import type { AttributesVersion } from "../../../core/protocol/metadata/attributes.ts";
import type { AggregateStore } from "../panes/aggregate-store.ts";
import type { PaneKeeper } from "../panes/pane-keeper.ts";
import type { ScannedPanes } from "../panes/panes.ts";
import type { TurnContext } from "../windows/turn-context.ts";
import type { WindowCloser } from "../windows/window-closer.ts";

/** The `WindowEngine`, as its scans see it. */
export interface ScanningEngine {
  readonly aggregates: AggregateStore;
  readonly keeper: PaneKeeper;
  closers(): WindowCloser[];
  turnContext(): TurnContext;
  checkpoint(): void;
  save(): void;
  runTurn(): void;
}

/** Says which scans of the archive a stream's queries are waiting for, and puts their outcomes into the panes. */
export class Scans {
  readonly #engine: ScanningEngine;
  /** By pane set. */
  readonly #failures = new Map<string, Failure>();

  constructor(engine: ScanningEngine) {
    this.#engine = engine;
  }

  /** Queries that share panes may ask for the same scan. */
  wanted(): { set: PaneSet; span: TimeSpan; dueAt: number; backfills: boolean }[] {
    const engine = this.#engine;
    return engine.closers().flatMap(({ query, rebuilds, awaitsRebuild }) => {
      const scan = awaitsRebuild && rebuilds.wantedScan(engine.turnContext());
      return scan ? [{ ...scan, set: engine.aggregates.querySet.paneSets.get(query.paneSet)! }] : [];
    });
  }

  /** Whether a query is waiting for a scan that is not failing. With an id, whether that query's open windows are. */
  isAwaited(queryId?: string): boolean {
    const engine = this.#engine;
    return engine.closers().some(({ query, rebuilds, awaitsRebuild }) => {
      const scan = awaitsRebuild && !this.#failures.has(query.paneSet) && rebuilds.wantedScan(engine.turnContext());
      return scan && (queryId === undefined || (query.id === queryId && scan.open));
    });
  }

  /** Why a pane set's last scan failed, if it did. */
  failureOf(paneSet: string): Failure | undefined {
    return this.#failures.get(paneSet);
  }

  /** Ends the scan for which `panes.beginRebuild` was called, and publishes the windows that it restores. */
  finish({ id }: PaneSet, outcome: ScannedPanes | Failure): void {
    const engine = this.#engine;
    const failed = outcome instanceof Failure;
    if (failed) this.#failures.set(id, outcome);
    else {
      this.#failures.delete(id);
      this.#flushParcels();
    }
    const set = engine.aggregates.panes.finishRebuild(failed ? undefined : outcome);
    if (set && !failed) {
      engine.keeper.coverageOf(set).rebuilt(outcome.span);
      engine.save();
    }
    engine.runTurn();
  }

  /** Has the windows that held readings of these times rebuilt. Call it in the commit that removes the readings. */
  readingsDeleted(spans: Spans, only?: PaneSet): void {
    const engine = this.#engine;
    engine.aggregates.panes.cancelRebuild(spans);
    for (const set of only ? [only] : engine.aggregates.querySet.paneSets.values()) {
      const panes = engine.keeper.coverageOf(set).readingsDeleted(spans);
      for (const closer of engine.closers())
        if (closer.query.paneSet === set.id && !closer.stopped) closer.rebuild(panes);
    }
    engine.runTurn();
  }

  /** Has the windows rebuilt whose readings would now be folded with other attributes. Later parcels have the new ones. */
  attributesChanged(before: AttributesVersion | undefined, after: AttributesVersion): void {
    const { tally, querySet } = this.#engine.aggregates;
    const taken = spanHolding(tally);
    for (const set of querySet.paneSets.values()) {
      const spans = taken ? within(timesChanged(set.queries[0]!.plan, before, after), taken) : [];
      if (spans.length > 0) this.readingsDeleted(spans, set);
    }
  }

  /** A cold start adds the logged parcels to the stored panes, and those that a scan has seen must not count again. */
  #flushParcels(): void {
    this.#engine.checkpoint();
  }
}
