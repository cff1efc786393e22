import { RevisionLog } from "../../../cluster/revision-log.ts";
import type { Query, QuerySet } from "../../../core/folds/query-set.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { Dispatcher } from "../delivery/dispatcher.ts";
import type { AggregateStore } from "../panes/aggregate-store.ts";
import type { ArchiveGaps } from "../rebuild/coverage.ts";
import { type CloserState, newCloserState } from "./closer-state.ts";
import type { TurnContext } from "./turn-context.ts";
import { WindowCloser } from "./window-closer.ts";

/** The steps that a query gets to finish its windows when it is deleted or given new SQL. */
const finishingSteps = 200_000_000;

/** The `WindowEngine`, as its closers see it. */
interface ClosingEngine {
  readonly aggregates: AggregateStore;
  readonly records: Records;
  readonly dispatcher: Dispatcher;
  gaps(): ArchiveGaps;
  turnContext(): TurnContext;
}

/** Keeps a `WindowCloser` for each of a stream's queries, through changes of the queries and of the clock. */
export class Closers {
  /** One for each of `aggregates.querySet.queries`, in the same order. */
  all: WindowCloser[] = [];
  readonly #engine: ClosingEngine;

  constructor(engine: ClosingEngine) {
    this.#engine = engine;
  }

  /** Where the windows of a query that is made now begin. */
  get startingPoint(): Pick<CloserState, "closedThrough" | "emptyFrom"> {
    const { now, clock, closableThrough } = this.#engine.turnContext();
    return { closedThrough: closableThrough, emptyFrom: clock === "manual" ? null : now };
  }

  ofQuery(queryId: string): WindowCloser | undefined {
    return this.all.find(({ query }) => query.id === queryId);
  }

  /** Those that read a pane set, and are not stopped. */
  ofPaneSet(paneSet: string): WindowCloser[] {
    const { presence } = this.#engine.aggregates.querySet;
    const reads = (query: Query) => query.paneSet === paneSet || presence.get(query.id)?.paneSet === paneSet;
    return this.all.filter(({ query, stopped }) => reads(query) && !stopped);
  }

  /** Makes a closer for each query, from its stored state if it has one. */
  open(states: CloserState[], reusable: WindowCloser[] = []): void {
    const { aggregates, records, dispatcher, gaps, turnContext } = this.#engine;
    this.all = aggregates.querySet.queries.map((query) => {
      const same = reusable.find((closer) => closer.query.since === query.since);
      if (same) return same;
      let state = states.find(({ id }) => id === query.id);
      if (state?.since !== query.since)
        state = newCloserState(query, this.startingPoint, { tally: aggregates.tally, gaps: gaps() }, state);
      const closer = new WindowCloser(query, state, records, dispatcher);
      closer.changes.rebuildOpen(turnContext());
      return closer;
    });
  }

  /** Follows a change of the queries or of the settings. */
  update(clockChanged: boolean): void {
    const { aggregates, records } = this.#engine;
    const states = this.all.map(({ state }) => (clockChanged ? this.#onNewClock(state) : state));
    for (const { id } of states)
      if (!aggregates.querySet.queries.some((query) => query.id === id)) RevisionLog.erase(records, id);
    // An unchanged query keeps its closer, or any new subscriber could reset the query's throttles.
    this.open(states, clockChanged ? [] : this.all);
  }

  /** Before a named query is deleted or replaced, closes its ended windows without `wait`, and revises what it can. */
  finishThoseNotIn({ queries }: QuerySet): void {
    const turn = this.#engine.turnContext();
    if (turn.clock === "wall") turn.closableThrough = turn.now;
    for (const closer of this.all) {
      if (queries.some(({ since }) => since === closer.query.since)) continue;
      for (let left = closer.query.operator === null ? 0 : finishingSteps; left > 0; ) {
        const steps = closer.closeNext(turn, left) || closer.reviseNext(turn, left, true);
        left = steps > 0 ? left - steps : 0;
      }
      closer.abandonRevisions(turn);
      turn.budgets.closeAccount(closer.query);
    }
  }

  /** A closer's state after the stream has switched between the wall clock and a manual one. */
  #onNewClock(state: CloserState): CloserState {
    const { clock, now } = this.#engine.turnContext();
    if (clock === "wall") return { ...state, emptyFrom: now };
    // A query that has had no readings starts afresh, so that its results are open until they are sealed.
    return state.editions.newest === null ? { ...state, ...this.startingPoint } : state;
  }
}
