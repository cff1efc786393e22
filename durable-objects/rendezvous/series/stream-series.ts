import { spanHolding, type TimeSpan, union } from "../../../core/archive/spans.ts";
import type { PaneSet } from "../../../core/folds/query-set.ts";
import { hasSeries } from "../../../core/series/forms.ts";
import type { AggregateStore } from "../panes/aggregate-store.ts";
import type { PaneKeeper } from "../panes/pane-keeper.ts";
import type { PaneStore } from "../panes/pane-store.ts";
import type { Closers } from "../windows/closers.ts";
import type { TurnContext } from "../windows/turn-context.ts";
import { type SeriesState, SetSeries } from "./set-series.ts";

/** The `WindowEngine`, as its series see it. */
interface SeriesEngine {
  readonly aggregates: AggregateStore;
  readonly keeper: PaneKeeper;
  readonly store: PaneStore;
  readonly closers: Closers;
  turnContext(): TurnContext;
}

/** Keeps a `SetSeries` for each of a stream's pane sets that has series. */
export class StreamSeries {
  /** By pane set. The owner stores it whenever it is `unsaved`. */
  readonly state: Record<string, SeriesState>;
  readonly #engine: SeriesEngine;
  readonly #sets = new Map<string, SetSeries>();
  #saved: string;

  constructor(state: StreamSeries["state"], engine: SeriesEngine) {
    this.state = state;
    this.#engine = engine;
    this.#saved = JSON.stringify(state);
  }

  get unsaved(): boolean {
    return JSON.stringify(this.state) !== this.#saved;
  }

  markSaved(): void {
    this.#saved = JSON.stringify(this.state);
  }

  get all(): SetSeries[] {
    return [...this.#sets.values()];
  }

  of(paneSet: string): SetSeries | undefined {
    return this.#sets.get(paneSet);
  }

  /** Must follow every change of the queries. */
  queriesChanged(): void {
    const { paneSets } = this.#engine.aggregates.querySet;
    for (const id of Object.keys(this.state)) if (!paneSets.has(id)) delete this.state[id];
    for (const [id, { set }] of this.#sets) if (paneSets.get(id) !== set) this.#sets.delete(id);
    for (const set of paneSets.values())
      if (hasSeries(set.plan) && !this.#sets.has(set.id)) this.#sets.set(set.id, this.#open(set));
  }

  /** `times` holds the times of the parcel's readings. */
  panesChanged(startsByFold: ReadonlyMap<string, number[]>, times: TimeSpan): void {
    const oldest = spanHolding(this.#engine.aggregates.tally)!.from;
    for (const series of this.#sets.values()) {
      const { id, fold } = series.set;
      series.panesChanged(startsByFold.get(fold) ?? [], times, this.#closedThrough(id) > oldest);
    }
  }

  /** A backtest's revisions are not throttled. */
  reviseNeighbours({ now, clock, budgets, querySet }: TurnContext): void {
    for (const series of this.#sets.values()) {
      const rate = clock === "wall" ? budgets.optionalRateOf(series.set.queries[0]!, querySet) : undefined;
      series.reviseNeighbours(now, rate);
    }
  }

  #closedThrough(paneSet: string): number {
    return Math.max(...this.#engine.closers.ofPaneSet(paneSet).map(({ closedThrough }) => closedThrough));
  }

  #open(set: PaneSet): SetSeries {
    const engine = this.#engine;
    const closers = () => engine.closers.ofPaneSet(set.id);
    this.state[set.id] ??= { added: [], removed: [] };
    return new SetSeries(set, this.state[set.id]!, {
      panes: engine.aggregates.panes,
      store: engine.store,
      coverage: () => engine.keeper.coverageOf(set),
      needed: () =>
        union(
          [],
          closers().flatMap(({ neededPanes }) => neededPanes),
        ),
      closedThrough: () => this.#closedThrough(set.id),
      revise(times) {
        for (const closer of times.length > 0 ? closers() : [])
          closer.changes.neighboursChanged(times, engine.turnContext());
      },
      rebuild(panes) {
        const missing = engine.keeper.coverageOf(set).readingsDeleted(panes);
        for (const closer of closers()) closer.changes.rebuild(missing);
      },
    });
  }
}
