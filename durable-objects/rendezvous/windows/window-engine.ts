import { withStops } from "../../../cluster/directory/query-stops.ts";
import { RevisionLog } from "../../../cluster/revision-log.ts";
import { newQuerySet, type QuerySet, querySetOf } from "../../../core/folds/query-set.ts";
import type { Parcel } from "../../../core/protocol/data/parcel.ts";
import type { PublishedResult } from "../../../core/protocol/data/result.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { Directory, RevisionBound } from "../../../core/protocol/metadata/directory.ts";
import { revisableMsOf, type Tuning, tuningOf } from "../../../core/protocol/metadata/settings.ts";
import { earliestMs, never } from "../../../core/protocol/time.ts";
import { cellOf, isRetired, leavesOf } from "../../../core/tree/tree.ts";
import type { Port } from "../../../runtime/port.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { QueryBudgets } from "../budgets/query-budgets.ts";
import { type DispatchContext, Dispatcher } from "../delivery/dispatcher.ts";
import { AggregateStore } from "../panes/aggregate-store.ts";
import { PaneStore } from "../panes/pane-store.ts";
import { type FailoverSpans, noFailoverSpans, withFailovers, withSpan } from "./failover-spans.ts";
import { Scheduler, turnSteps } from "./scheduler.ts";
import type { TurnContext } from "./turn-context.ts";
import { graceMsOf, watermarkAt } from "./watermark.ts";
import { type CloserState, newCloserState, WindowCloser } from "./window-closer.ts";

const stateKey = "progress";
const engineDirectoryKey = "basis";
/** The steps that a query gets to finish its windows when it is given new SQL. */
const windUpSteps = 200_000_000;
/** How long a successor waits for its leaves to report. */
const takeoverWaitMs = 3000;

interface EngineState {
  sequence: number;
  /** On a manual clock, windows that end by this time may close. */
  sealed: number;
  sweptAt: number;
  term: number;
  doubts: FailoverSpans;
  timelines: CloserState[];
  paneBytes?: PaneStore["bytes"];
}

/**
 * The root of a stream's tree: parcels go into its books, and the clock turns its panes into results. It sends nothing
 * itself, and its store is all that a successor needs.
 */
export class WindowEngine {
  readonly aggregates: AggregateStore;
  readonly dispatch: Dispatcher;
  /** That of the rendezvous which last wrote its store. */
  term: number;
  /** When it next has something to do, if no parcel comes. */
  wakeAt = never;
  /** Set when it has dropped its last panes, or changed its queries. Whoever syncs its replicas clears it. */
  needsSync = false;
  readonly #port: Port;
  readonly #records: Records;
  readonly #paneStore: PaneStore;
  readonly #spending: QueryBudgets;
  readonly #turns = new Scheduler();
  /** Its books make sense only under the queries of this copy, which a successor's own may be ahead of. */
  #directory: Directory;
  #tuning: Tuning;
  /** One for each of its books' queries, in their order. */
  #timelines: WindowCloser[];
  #sealed: number;
  #sweptAt: number;
  #doubts: FailoverSpans;

  /** The caller has it `adopt` the current directory before anything else. */
  constructor(port: Port, records: Records, owner: DispatchContext) {
    const stored = records.get<EngineState>(stateKey);
    this.#port = port;
    this.#records = records;
    this.#directory = records.get<Directory>(engineDirectoryKey) ?? owner.directory;
    this.#tuning = tuningOf(this.#directory.settings);
    this.#paneStore = new PaneStore(records, stored?.paneBytes ?? {});
    this.#spending = new QueryBudgets(port.now());
    this.aggregates = new AggregateStore(records, querySetOf(this.#directory), this.#paneStore);
    this.dispatch = new Dispatcher(port, records, owner, () => this.#directory, stored?.sequence ?? 0);
    this.#sealed = stored?.sealed ?? earliestMs;
    this.#sweptAt = stored?.sweptAt ?? port.now();
    this.term = stored?.term ?? 1;
    this.#doubts = stored?.doubts ?? noFailoverSpans;
    this.#timelines = this.#timelinesFrom(stored?.timelines ?? []);
    if (!stored) {
      records.put(engineDirectoryKey, this.#directory);
      this.#save();
    }
  }

  get busy(): boolean {
    return this.#moment().graceEndsAt < never;
  }

  adopt(directory: Directory): void {
    const { tree, succession, configVersion } = directory;
    const { ledger, tally } = this.aggregates;
    ledger.dropRetired((leaf) => isRetired(tree, leaf));
    const doubts = withFailovers(this.#doubts, directory, tally);
    if (succession.term > this.term || doubts !== this.#doubts) {
      if (succession.term > this.term)
        ledger.awaitAll(leavesOf(tree), this.#port.now() + takeoverWaitMs - graceMsOf(this.#tuning));
      this.term = succession.term;
      this.#doubts = doubts;
      this.#sweep();
    }
    this.#directory = { ...this.#directory, tree };
    if (configVersion > this.#directory.configVersion) this.#reconfigure(directory);
    this.runTurn();
  }

  #reconfigure(given: Directory): void {
    // What is due belongs to the old queries and subscribers.
    this.#advance(turnSteps.usual);
    const directory = withStops(given, this.#directory.queries);
    const querySet = querySetOf(directory, this.aggregates.querySet);
    if (querySet !== this.aggregates.querySet) {
      this.#windUp(querySet);
      this.#sweep();
      this.aggregates.changeQueries(querySet);
      this.needsSync = true;
    }
    const { clock } = this.#tuning;
    this.#directory = directory;
    this.#tuning = tuningOf(directory.settings);
    const states = this.#timelines.map(({ state }) => (clock === this.#tuning.clock ? state : this.#onNewClock(state)));
    for (const { id } of states)
      if (!querySet.queries.some((query) => query.id === id)) RevisionLog.erase(this.#records, id);
    // A timeline that goes on as it was keeps its pace, or any subscriber could have that start afresh.
    const lasting = clock === this.#tuning.clock ? this.#timelines : [];
    this.#timelines = this.#timelinesFrom(states, lasting);
    this.#records.put(engineDirectoryKey, directory);
    this.#save();
  }

  /** False if the parcel was refused. */
  applyParcel(parcel: Parcel): boolean {
    if (parcel.manifest.some(({ leaf }) => isRetired(this.#directory.tree, leaf))) return false;
    const changed = this.aggregates.apply(parcel, this.#port.now());
    if (!changed) return false;
    if (parcel.manifest.some(({ leaf }) => cellOf(this.#directory.tree, leaf)?.deposed)) {
      // It may have gone on accepting long after it was deposed.
      this.#doubts = withSpan(this.#doubts, parcel.tally.oldest, parcel.tally.newest);
      this.#save();
    }
    const moment = this.#moment();
    for (const { fold, start } of changed) {
      for (const timeline of this.#timelines)
        if (timeline.query.fold === fold && !timeline.stopped) timeline.paneChanged(start, moment);
    }
    this.#spending.chargeFolding(parcel, this.aggregates.querySet);
    this.runTurn();
    return true;
  }

  /** False while there are windows left to close. */
  seal(through: number): boolean {
    this.#sealed = Math.max(this.#sealed, through);
    const finished = this.runTurn(turnSteps.seal);
    if (finished) this.#sweep();
    for (const timeline of this.#timelines) timeline.reportProgress(through, this.#moment());
    this.#save();
    return finished;
  }

  latest(queryId: string, closedOnly: boolean): PublishedResult | undefined {
    this.runTurn();
    const result = this.#read(queryId, (timeline, moment) => timeline.latest(moment, closedOnly));
    return result && result.madeAt > this.#port.now() - this.#tuning.retentionMs ? result : undefined;
  }

  peek(queryId: string, start: number | null): PublishedResult | undefined {
    return this.#read(queryId, (timeline, moment) => timeline.peek(start, moment));
  }

  /** Null once it has reported, or if only a seal can bring the query that far. */
  reportProgress(queryId: string, through: number): number | null {
    this.runTurn();
    const { clock, waitMs } = this.#tuning;
    const timeline = this.#timeline(queryId);
    if (!timeline?.reportProgress(through, this.#moment()))
      return timeline && clock === "manual" ? null : through + waitMs;
    this.#save();
    return null;
  }

  /** The greatest start and revision that a query's closed results have had. */
  highestRevisions(queryId: string): RevisionBound | null {
    return this.#timeline(queryId)?.state.editions.highest ?? null;
  }

  /** Does what is due, and stores it. False if there is more to do at once. */
  runTurn(steps: number = turnSteps.usual): boolean {
    const now = this.#port.now();
    const finished = this.#advance(steps);
    let wakeAt = finished ? this.#resultDueAt(now) : now;
    const expired = wakeAt === never && this.#expiryAt() <= now;
    if (this.aggregates.checkpointDue || expired || now >= this.#sweptAt + limits.revisableMs) this.#sweep();
    this.needsSync ||= expired;
    if (wakeAt === never) wakeAt = this.#expiryAt();
    if (this.#stopOverspent()) wakeAt = now;
    this.#saveIfChanged();
    this.wakeAt = wakeAt;
    return finished;
  }

  #timeline(queryId: string): WindowCloser | undefined {
    return this.#timelines.find(({ query }) => query.id === queryId);
  }

  /** Making a result can store blocks, make an open result due, or stop its query. */
  #read(
    queryId: string,
    read: (timeline: WindowCloser, moment: TurnContext) => PublishedResult | undefined,
  ): PublishedResult | undefined {
    const timeline = this.#timeline(queryId);
    const moment = this.#moment();
    const result = timeline && read(timeline, moment);
    if (timeline) this.wakeAt = Math.min(this.wakeAt, timeline.optionalDueAt(moment));
    if (this.#stopOverspent()) this.wakeAt = this.#port.now();
    this.#saveIfChanged();
    return result;
  }

  #advance(steps: number): boolean {
    this.#stopOverspent();
    return this.#turns.runTurn(this.#timelines, this.#moment(), steps);
  }

  /** True if it stopped any query. That holds here at once, and for the leaves once the directory says so. */
  #stopOverspent(): boolean {
    const { querySet, panes } = this.aggregates;
    const reasons = this.#spending.overBudget(this.#port.now(), querySet, panes, this.#tuning.clock);
    const stops = querySet.queries.flatMap((query, index) => {
      const timeline = this.#timelines[index]!;
      const stopped = timeline.stopped ?? reasons.get(query) ?? query.stopped;
      if (stopped) timeline.stop(stopped, this.#moment());
      return stopped && !query.stopped ? [{ ...query, stopped }] : [];
    });
    if (stops.length === 0) return false;
    for (const query of stops) this.#spending.closeAccount(query);
    this.#directory = withStops(this.#directory, stops);
    this.aggregates.changeQueries(newQuerySet(this.#directory, querySet));
    this.#records.put(engineDirectoryKey, this.#directory);
    this.needsSync = true;
    return true;
  }

  /** Named queries that are going, or getting new SQL, close the windows that have ended without waiting out `wait`, and revise what they can. */
  #windUp({ queries }: QuerySet): void {
    const moment = this.#moment();
    if (moment.clock === "wall") moment.closableThrough = moment.now;
    for (const timeline of this.#timelines) {
      if (queries.some(({ since }) => since === timeline.query.since)) continue;
      for (let left = timeline.query.operator === null ? 0 : windUpSteps; left > 0; ) {
        const steps = timeline.closeNext(moment, left) || timeline.reviseNext(moment, left, true);
        left = steps > 0 ? left - steps : 0;
      }
      timeline.abandonRevisions(moment);
      this.#spending.closeAccount(timeline.query);
    }
  }

  #onNewClock(state: CloserState): CloserState {
    if (this.#tuning.clock === "wall") return { ...state, emptyFrom: this.#port.now() };
    // A query that has had no readings starts afresh, so that its results are open until they are sealed.
    return state.editions.newest === null ? { ...state, ...this.#beginning() } : state;
  }

  #moment(): TurnContext {
    const now = this.#port.now();
    const { clock, epochMs } = this.#tuning;
    const { ledger, querySet, panes, tally, finalThrough: final } = this.aggregates;
    const outlook = watermarkAt(now, ledger, this.#directory.tree, this.#tuning, this.#sealed);
    const present = clock === "wall" ? now : tally.newest;
    return {
      ...outlook,
      now,
      present,
      clock,
      epochMs,
      failoverSpans: this.#doubts,
      querySet,
      panes,
      budgets: this.#spending,
      finalThrough: final,
    };
  }

  #resultDueAt(now: number): number {
    const moment = this.#moment();
    const optionalAt = Math.min(...this.#timelines.map((timeline) => timeline.optionalDueAt(moment)));
    if (moment.clock === "manual") return optionalAt;
    const closeAt = Math.min(...this.#timelines.map((timeline) => timeline.nextEnd(moment))) + this.#tuning.waitMs;
    // A window that is past due waits for a leaf, whose parcel will bring the next turn if patience does not end first.
    return Math.min(optionalAt, closeAt > now ? closeAt : moment.graceEndsAt);
  }

  /** When the last pane can be dropped. One alarm then clears an idle stream's panes all at once. */
  #expiryAt(): number {
    if (this.#tuning.clock === "manual") return never;
    const { querySet, panes } = this.aggregates;
    const ends = [...querySet.paneSets.values()].flatMap((set) =>
      panes.starts(set, earliestMs - set.lengthMs, never, { reverse: true, limit: 1 }).map((at) => at + set.lengthMs),
    );
    return ends.length === 0 ? never : Math.max(...ends) + this.#revisableMs;
  }

  get #revisableMs(): number {
    return revisableMsOf(this.#tuning);
  }

  /** Checkpoints the books, and frees what can no longer be revised. */
  #sweep(): void {
    const now = this.#port.now();
    const awaitsLeaf = this.#directory.tree.cells.some(
      ({ deposed }) => deposed && now < deposed.time + this.#revisableMs,
    );
    const byClock =
      this.#tuning.clock === "manual" ? (awaitsLeaf ? earliestMs : this.#sealed) : now - this.#revisableMs;
    const expiredThrough = Math.min(byClock, ...this.#timelines.map(({ settledThrough }) => settledThrough));
    this.aggregates.checkpoint(expiredThrough);
    for (const timeline of this.#timelines) timeline.expire(expiredThrough);
    this.#sweptAt = now;
    this.#save();
  }

  #saveIfChanged(): void {
    if (this.#paneStore.unsaved || this.#timelines.some(({ unsaved }) => unsaved)) this.#save();
  }

  #save(): void {
    const timelines = this.#timelines.map(({ state }) => state);
    const stored = {
      sequence: this.dispatch.sequence,
      sealed: this.#sealed,
      sweptAt: this.#sweptAt,
      term: this.term,
      doubts: this.#doubts,
      timelines,
      paneBytes: this.#paneStore.bytes,
    };
    this.#records.put(stateKey, stored satisfies EngineState);
    this.#paneStore.unsaved = false;
    for (const timeline of this.#timelines) timeline.markSaved();
  }

  #timelinesFrom(states: CloserState[], lasting: WindowCloser[] = []): WindowCloser[] {
    return this.aggregates.querySet.queries.map((query) => {
      const same = lasting.find((timeline) => timeline.query.since === query.since);
      if (same) return same;
      const known = states.find(({ id }) => id === query.id);
      const state =
        known?.since === query.since ? known : newCloserState(query, this.#beginning(), this.aggregates.tally, known);
      return new WindowCloser(query, state, this.#records, this.dispatch);
    });
  }

  #beginning(): Pick<CloserState, "closedThrough" | "emptyFrom"> {
    const { now, closableThrough: horizon } = this.#moment();
    return { closedThrough: horizon, emptyFrom: this.#tuning.clock === "manual" ? null : now };
  }
}
