import { Failure } from "../../../cluster/errors.ts";
import { type Spans, spanHolding, type TimeSpan, union, within } from "../../../core/archive/spans.ts";
import { timesChanged } from "../../../core/attributes/changes.ts";
import type { PaneSet } from "../../../core/folds/query-set.ts";
import type { Scanned } from "../../../core/protocol/data/archive.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { AttributesVersion } from "../../../core/protocol/metadata/attributes.ts";
import { never } from "../../../core/protocol/time.ts";
import { whyStopped } from "../../../core/sql/allowance.ts";
import { firstEndingAfter, paneStartAt, spanOfPane } from "../../../core/windows/bounds.ts";
import type { AggregateStore } from "../panes/aggregate-store.ts";
import type { PaneKeeper } from "../panes/pane-keeper.ts";
import type { ScannedPanes } from "../panes/panes.ts";
import type { OutlineScan } from "../series/neighbours.ts";
import type { StreamSeries } from "../series/stream-series.ts";
import type { Closers } from "../windows/closers.ts";
import type { TurnContext } from "../windows/turn-context.ts";

/** The `WindowEngine`, as its scans see it. */
export interface ScanningEngine {
  readonly aggregates: AggregateStore;
  readonly keeper: PaneKeeper;
  readonly series: StreamSeries;
  readonly closers: Closers;
  turnContext(): TurnContext;
  checkpoint(): void;
  save(): void;
  runTurn(): void;
}

/** A search for neighbours that has read this many goes on as a backfill does, giving way to live work. */
const longSearchReadings = 1_000_000;

export interface WantedScan {
  set: PaneSet;
  span: TimeSpan;
  dueAt: number;
  backfills: boolean;
  /** Set if it is for the neighbours of the set's series, and not for its panes. */
  outline?: OutlineScan;
}

/** Says which scans of the archive a stream's queries are waiting for, and puts their outcomes into the panes. */
export class Scans {
  readonly #engine: ScanningEngine;
  /** By pane set. */
  readonly #failures = new Map<string, Failure>();

  constructor(engine: ScanningEngine) {
    this.#engine = engine;
  }

  /** Queries that share panes may ask for the same scan. Those for panes come first. */
  wanted(): WantedScan[] {
    const engine = this.#engine;
    const outlines = engine.series.all.flatMap(({ set, neighbours: { wanted: outline, searchedReadings } }) =>
      outline ? [{ set, span: outline.span, dueAt: 0, backfills: searchedReadings > longSearchReadings, outline }] : [],
    );
    const panes = engine.closers.all.flatMap(({ query, rebuilds, awaitsRebuild }) => {
      const scan = awaitsRebuild && rebuilds.wantedScan(engine.turnContext());
      return scan ? [{ ...scan, set: engine.aggregates.querySet.paneSets.get(query.paneSet)! }] : [];
    });
    return [...panes, ...outlines];
  }

  /** Whether a query is waiting for a scan that is not failing. With an id, whether that query's open windows are. */
  isAwaited(queryId?: string): boolean {
    const engine = this.#engine;
    return engine.closers.all.some(({ query, rebuilds, awaitsRebuild }) => {
      if (this.#failures.has(query.paneSet) || (queryId ?? query.id) !== query.id) return false;
      const scan = awaitsRebuild && rebuilds.wantedScan(engine.turnContext());
      return engine.series.of(query.paneSet)?.neighbours.wanted || (scan && (queryId === undefined || scan.open));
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
      engine.series.of(id)?.neighbours.replaced(outcome.span);
      engine.save();
    }
    engine.runTurn();
  }

  /** Ends a scan for the neighbours of a set's series. */
  finishOutline({ id }: PaneSet, scan: OutlineScan, outcome: (ScannedPanes & { scanned: Scanned }) | Failure): void {
    const engine = this.#engine;
    const neighbours = engine.series.of(id)?.neighbours;
    if (outcome instanceof Failure) this.#failures.set(id, outcome);
    else if (neighbours) {
      this.#failures.delete(id);
      neighbours.scanned(scan, outcome);
      neighbours.searchedReadings += outcome.scanned.readings;
      for (const { query, builder, changes } of engine.closers.ofPaneSet(id)) {
        changes.currentChanged(engine.turnContext());
        if (query.startedBy !== undefined && neighbours.searchedReadings > limits.tokenScanReadingsMax)
          builder.stopped = whyStopped.search;
      }
    }
    engine.runTurn();
  }

  /** Has the windows that held readings of these times rebuilt. Call it in the commit that removes the readings. */
  readingsDeleted(spans: Spans, only?: PaneSet): void {
    const engine = this.#engine;
    engine.aggregates.panes.cancelRebuild(spans);
    if (engine.series.all.length > 0) this.#flushParcels();
    for (const set of only ? [only] : engine.aggregates.querySet.paneSets.values()) {
      const panes = engine.keeper.coverageOf(set).readingsDeleted(spans);
      const series = engine.series.of(set.id);
      series?.readingsRemoved(panes);
      for (const { query, changes } of engine.closers.ofPaneSet(set.id)) {
        if (query.paneSet === set.id) changes.rebuild(panes);
        if (series) changes.currentChanged(engine.turnContext());
      }
    }
    engine.runTurn();
  }

  /** Has the windows rebuilt whose readings would now be folded with other attributes. Later parcels have the new ones. */
  attributesChanged(
    before: AttributesVersion | undefined,
    after: AttributesVersion,
    stream: { readonly expiredBefore: number; timesConcerned(version: number): Spans },
  ): void {
    const { tally, querySet } = this.#engine.aggregates;
    const taken = spanHolding(tally);
    if (!taken || after.version === before?.version) return;
    const isNext = after.version === (before?.version ?? 0) + 1;
    const concerned = isNext ? within(stream.timesConcerned(after.version), taken) : [taken];
    for (const set of querySet.paneSets.values()) {
      // A window whose readings have all expired keeps its result.
      const from = Math.min(
        ...set.queries.map(({ plan }) => firstEndingAfter(plan.window, Math.max(taken.from, stream.expiredBefore))),
      );
      const changed = within(timesChanged(set.queries[0]!.plan, before, after), { from, to: taken.to });
      const spans = changed.flatMap((span) => within(concerned, span));
      if (spans.length > 0) this.readingsDeleted(spans, set);
    }
  }

  /** Has the panes rebuilt that were cut under other zone data. That comes with a deployment, so once a start is enough. */
  rebuildMovedPanes(): void {
    const { panes, querySet } = this.#engine.aggregates;
    for (const set of querySet.paneSets.values()) {
      const { window } = set.plan;
      const starts = window.calendar?.zone ? panes.starts(set, -never, never) : [];
      const moved = starts.filter((start) => paneStartAt(window, start) !== start);
      // Each lies across an edge of today's panes.
      const spans = moved.map((start) => ({ from: start, to: spanOfPane(window, start).to + 1 }));
      if (spans.length > 0) this.readingsDeleted(union([], spans), set);
    }
  }

  /** A cold start adds the logged parcels to the stored panes, and those that a scan has seen must not count again. */
  #flushParcels(): void {
    this.#engine.checkpoint();
  }
}
