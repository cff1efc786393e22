import { RevisionLog } from "../../../cluster/revision-log.ts";
import { type EvaluatedWindow, WindowEvaluator } from "../../../core/planner/execute/window-evaluator.ts";
import { type PublishedResult, unmadeRevision } from "../../../core/protocol/data/result.ts";
import { windowRowsOf } from "../../../core/protocol/data/window-rows.ts";
import type { ReplyOf } from "../../../core/protocol/messages/messages.ts";
import type {
  DerivedQueryWork,
  FeedRequest,
  JoinWork,
  OutputStatus,
  Recalled,
  RecallRequest,
  WindowRows,
} from "../../../core/protocol/messages/operators.ts";
import { done, type Reply, unreachable } from "../../../core/protocol/messages/reply.ts";
import { Demand } from "../../../core/protocol/metadata/directory.ts";
import { incarnationOf } from "../../../core/protocol/names.ts";
import { earliestMs, foreverMs, never } from "../../../core/protocol/time.ts";
import { lastStartBy } from "../../../core/windows/bounds.ts";
import type { Port } from "../../../runtime/port.ts";
import type { Output } from "../delivery/output.ts";
import { readWindow, recallCharacters } from "../history/reads.ts";
import { withRowsOf } from "../history/stored-result.ts";
import type { InputNeeds, OperatorInputs } from "../inputs/operator-inputs.ts";
import type { OperatorState, OperatorStore } from "../operator-state.ts";
import { noteInputStatuses, statusOf } from "./derived-status.ts";
import { DerivedOpenResults, peekDepthMax } from "./open-results.ts";
import { Rebuilder, type RebuildOwner } from "./rebuilder.ts";
import { lacksRows, recallInputs } from "./recall.ts";
import { DerivedWindowCloser, type Publisher } from "./window-closer.ts";
import { type WindowOutput, windowOutputOf } from "./window-output.ts";

/** The work of an operator that builds its results from other operators' results: a query over queries, or a join. */
export class DerivedQuery implements RebuildOwner {
  readonly openResults: DerivedOpenResults;
  readonly rebuilder: Rebuilder;
  generation = 0;
  /** Whether the last turn ended with windows still due. */
  behind = false;
  readonly #port: Port;
  readonly #work: DerivedQueryWork | JoinWork;
  readonly #store: OperatorStore;
  readonly #state: OperatorState;
  readonly #output: Output;
  readonly #inputs: OperatorInputs;
  readonly #closer: DerivedWindowCloser;
  readonly #revisionLog: RevisionLog;

  constructor(
    port: Port,
    store: OperatorStore,
    work: DerivedQueryWork | JoinWork,
    inputs: OperatorInputs,
    output: Output,
  ) {
    const { records, state } = store;
    this.#port = port;
    this.#store = store;
    this.#work = work;
    this.#state = state;
    this.#output = output;
    this.#inputs = inputs;
    this.#closer = new DerivedWindowCloser(records, new WindowEvaluator(work), state.windows, inputs);
    this.#revisionLog = new RevisionLog(records, incarnationOf(port.name), state.editions);
    this.openResults = new DerivedOpenResults(port, this.#closer, inputs);
    this.rebuilder = new Rebuilder(port, records, this.#closer, inputs, this);
    this.#beginCovering();
  }

  /** Whether open windows are waiting for rows from the inputs' histories. */
  get filling(): boolean {
    return this.#closer.ready && this.#closer.filling;
  }

  get stopped(): string | undefined {
    return this.#closer.stopped;
  }

  get needs(): InputNeeds {
    const { evaluator, closing, firstWithData, backlog } = this.#closer;
    const { demand, readers } = this.#output;
    const lastUnbuilt = lastStartBy(evaluator.window, (backlog.unbuilt.at(-1)?.to ?? -never) - 1);
    const firstAwaited = Math.min(firstWithData, lastUnbuilt >= closing.firstOpen ? lastUnbuilt : never);
    const awaited = Math.min(closing.endOf(firstAwaited), readers.awaited);
    return {
      demand: evaluator.rollsUp && demand === Demand.open ? Demand.empty : demand,
      awaits: awaited === never ? null : evaluator.inputTimeNeededFor(awaited),
    };
  }

  rewind(input: number): void {
    this.generation++;
    this.#closer.rewind(input);
    this.openResults.clear();
    this.#output.rewind();
  }

  take(input: number, { sheets, changed = [] }: FeedRequest): void {
    this.#closer.noteChanged(changed);
    this.#closer.lagged?.unread.mark(changed);
    for (const rows of sheets) {
      if (rows.revision === 0 || this.#closer.take(input, rows, this.#port.now()))
        this.openResults.inputChanged(input, rows);
    }
  }

  takeRecalled(input: number, rows: WindowRows): void {
    if (this.#closer.take(input, { ...rows, recalled: true }, this.#port.now()))
      this.openResults.inputChanged(input, rows);
  }

  /** Publishes what is due, and returns when there will be more to do if nothing comes. */
  advance(): number {
    const closer = this.#closer;
    const output = this.#output;
    const now = this.#port.now();
    if (output.demand !== Demand.open) this.openResults.clear();
    this.#beginCovering();
    if (!closer.ready) return never;
    // New SQL may read a backtest where the old did not.
    if (this.#state.windows.closedThrough === earliestMs) output.rewindFor(statusOf(closer).backtests);
    noteInputStatuses(closer, true);
    this.behind = !closer.advance(now, this.#publisher());
    noteInputStatuses(closer, this.behind);
    const status = this.#status();
    output.sendResults([], status);
    for (const { start, evaluated } of this.openResults.takeChanged()) {
      const { result, rows } = this.#outputOf(start, 0, evaluated);
      if (result) output.sendToGateways(result);
      output.readers.offer(rows());
    }
    const expiresAt = closer.expire(status, now);
    if (output.retentionMs < foreverMs)
      this.#revisionLog.dropBefore(Math.min(this.#state.windows.keptFrom, now - output.retentionMs));
    return this.behind ? now : Math.min(expiresAt, closer.revisionDueAt, this.openResults.dueAt);
  }

  /** Called before the operator's work is replaced. */
  finishRevisions(): void {
    if (this.#closer.revisionDueAt < never && this.#closer.ready) this.#closer.finishRevisions(this.#publisher());
  }

  /** Called once this object is no longer the operator's, so that a rebuild's step changes nothing more. */
  end(): void {
    this.generation++;
  }

  afterStep(): void {
    this.#output.hops = 0;
    this.#output.runDue();
  }

  /** A result that the history already has takes no new revision, unless one of its inputs did. */
  publishRebuilt(start: number, evaluated: EvaluatedWindow): void {
    const stored =
      this.#work.kind === "derive" && this.#output.history.local.get({ start, version: this.#work.version });
    // A join with no matches has the same JSON as one with no readings, but only the first is in the history.
    const same = stored && !this.#closer.backlog.isRevised(start) && (stored.empty ?? false) === evaluated.empty;
    if (same && stored.json === this.#outputOf(start, stored.revision, evaluated).result?.json) return;
    this.#publish(this.#outputOf(start, this.#revisionLog.nextRevision(start), evaluated, true), this.#output.status!);
  }

  async readEarlier(start: number): Promise<Reply<{ earlier: PublishedResult | undefined }>> {
    // The results that the step has published so far commit at this await, and their state must go with them.
    this.#store.save();
    const read = await readWindow(this.#output.history, start, this.#closer.closing.endOf(start));
    return read.ok ? { ...done, earlier: read.results.at(-1) } : read;
  }

  /** Never publishes less than the window had. A join cannot tell what that was, so it leaves that to its readers. */
  publishLacking(start: number, evaluated: EvaluatedWindow, lostAt: number, earlier: PublishedResult | undefined) {
    const work = this.#work;
    if (work.kind === "join")
      this.#output.sendToReaders([], this.#status(), () => [], [{ from: start, to: start + 1 }]);
    if (work.kind === "join" || work.unnamed) return;
    const wasComplete = earlier !== undefined && windowRowsOf(earlier).complete;
    // A result that was made after the loss never had those rows, unless it only kept them from one before.
    const hadMore = earlier && !earlier.emptied && (this.stopped || earlier.madeAt <= lostAt || !wasComplete);
    if (!hadMore) this.publishRebuilt(start, evaluated);
    else if (earlier.version === work.version && wasComplete) this.#abandon(start, this.#status(), earlier);
  }

  /** For a join, which has no history. */
  async recall({ starts }: RecallRequest): Promise<Reply<Recalled>> {
    const closer = this.#closer;
    const { generation } = this;
    if (!closer.ready) return unreachable;
    // The open windows that are at hand will be sent when they close.
    const to = Math.min(starts.to, Math.max(closer.closing.firstOpen, closer.firstAtHand));
    const read = await recallInputs(this.#inputs, closer.evaluator, { from: starts.from, to });
    if (!read.ok) return read;
    if (generation !== this.generation) return unreachable;
    const { windows, ...page } = read;
    const sheets: WindowRows[] = [];
    let characters = 0;
    for (const window of windows) {
      const { start } = window;
      const partial = lacksRows(closer.evaluator, start, [window], page.lost);
      // Any change that these rows do not have yet is sent later, under a higher revision or this one.
      const revision = Math.max(1, this.#revisionLog.nextRevision(start) - 1);
      const rows = this.#outputOf(start, revision, closer.evaluate(start, [window], partial), true).rows();
      sheets.push(partial ? { ...rows, partial } : rows);
      characters += rows.json.length;
      if (characters >= recallCharacters) return { ...page, sheets, from: start };
    }
    return { ...page, sheets };
  }

  async peek(start: number | null, depthLeft: number): Promise<ReplyOf<"operator", "peek">> {
    const open = await this.openResults.peek(start, depthLeft);
    if (open === undefined) return unreachable;
    return { ...done, sheet: open && this.#outputOf(open.start, 0, open.evaluated).rows() };
  }

  /** The latest result. If an input does not answer, that is the latest closed one. */
  async latest(closedOnly: boolean): Promise<PublishedResult | undefined> {
    const open = closedOnly ? null : await this.openResults.peek(null, peekDepthMax);
    if (open && !this.#closer.closing.isClosed(open.start)) return this.#outputOf(open.start, 0, open.evaluated).result;
    const closed = this.#revisionLog.latest(this.#closer.closableCurrent);
    return closed && closed.madeAt > this.#port.now() - this.#output.retentionMs ? closed : undefined;
  }

  #beginCovering(): void {
    this.#closer.begin(this.#work.kind === "join" ? "join" : (this.#work.backfill ?? "none"), this.#port.now());
  }

  #publisher(): Publisher {
    const before = this.#status();
    const wantsEmpty = (this.#output.demand ?? Demand.results) >= Demand.empty;
    return {
      wantsEmpty,
      close: (start, evaluated) => {
        const hadReadings = evaluated.empty && this.#revisionLog.hadReadings(start);
        if (evaluated.empty && !wantsEmpty && !hadReadings) return;
        this.#publish(this.#outputOf(start, this.#revisionLog.nextRevision(start), evaluated, hadReadings), before);
      },
      abandon: (start) => this.#abandon(start, before),
      skip: (reason) => this.#output.sendGap(reason),
    };
  }

  /** New SQL starts later than the old did, but readers have missed nothing, so `since` stays as it was. */
  #status(): Omit<OutputStatus, "era"> {
    const status = statusOf(this.#closer);
    const version = this.#work.kind === "derive" ? this.#work.version : 0;
    return { ...status, version, since: (version > 1 ? this.#output.status?.since : undefined) ?? status.since };
  }

  /** Gives up a revision. The window keeps its earlier rows, and is marked as incomplete. */
  #abandon(start: number, status: Omit<OutputStatus, "era">, earlier?: PublishedResult): void {
    if (this.#work.kind === "join") return;
    const { query, version } = this.#work;
    const [revision, end] = [this.#revisionLog.nextRevision(start), this.#closer.closing.endOf(start)];
    const unmade = unmadeRevision({ query, version, start, end, revision, madeAt: this.#port.now() });
    const result = earlier ? withRowsOf(earlier, unmade) : this.#output.history.withEarlierRows(unmade);
    this.#publish({ start, end, revision, empty: false, result, rows: () => windowRowsOf(result) }, status);
  }

  #publish(
    { start, end, revision, empty, presence, result, rows }: WindowOutput,
    status: Omit<OutputStatus, "era">,
  ): void {
    const output = this.#output;
    const next = { ...status, through: this.#state.windows.closedThrough };
    if (!result) {
      this.#revisionLog.markUsed(start, revision, empty);
      output.sendToReaders([{ end, ...(empty && { empty: true }) }], next, () => [rows()]);
      return;
    }
    this.#revisionLog.record(result, this.#closer.closableCurrent);
    output.sendResults([{ ...result, presence }], next);
    if (!("unnamed" in this.#work)) output.addToHistory([result]);
    output.sendToGateways(result);
  }

  /** `mayHaveHadReadings` makes an empty window `emptied`. */
  #outputOf(start: number, revision: number, evaluated: EvaluatedWindow, mayHaveHadReadings = false): WindowOutput {
    const window = { start, end: this.#closer.closing.endOf(start), revision, madeAt: this.#port.now() };
    return windowOutputOf(this.#work, { ...window, emptied: evaluated.empty && mayHaveHadReadings }, evaluated);
  }
}
