import { RevisionLog, type RevisionLogState } from "../../../cluster/revision-log.ts";
import { type EvaluatedWindow, WindowEvaluator } from "../../../core/planner/execute/window-evaluator.ts";
import { type PublishedResult, serializeResult, unmadeRevision } from "../../../core/protocol/data/result.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { ReplyOf } from "../../../core/protocol/messages/messages.ts";
import type {
  DerivedQueryWork,
  JoinWork,
  OutputStatus,
  WindowRows,
} from "../../../core/protocol/messages/operators.ts";
import { done, unreachable } from "../../../core/protocol/messages/reply.ts";
import { Demand } from "../../../core/protocol/metadata/directory.ts";
import { incarnationOf } from "../../../core/protocol/names.ts";
import { earliestMs, never } from "../../../core/protocol/time.ts";
import type { Port } from "../../../runtime/port.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { Output } from "../delivery/output.ts";
import type { InputNeeds, OperatorInputs } from "../inputs/operator-inputs.ts";
import { DerivedOpenResults, peekDepthMax } from "./open-results.ts";
import { type DerivedCloserState, DerivedWindowCloser, type Publisher } from "./window-closer.ts";
import { windowRowsOf } from "./window-rows.ts";

interface Edition {
  result?: PublishedResult;
  sheet(): WindowRows;
}

type Closing = Edition & Pick<WindowRows, "start" | "revision" | "empty">;

/** The work of an operator that makes its results from those of others: a query over queries, or a join. */
export class DerivedQuery {
  readonly openResults: DerivedOpenResults;
  /** Its last turn ended with windows still due. */
  behind = false;
  readonly #port: Port;
  readonly #work: DerivedQueryWork | JoinWork;
  readonly #state: { windows: DerivedCloserState; editions: RevisionLogState };
  readonly #output: Output;
  readonly #windows: DerivedWindowCloser;
  readonly #editions: RevisionLog;

  constructor(
    port: Port,
    records: Records,
    work: DerivedQueryWork | JoinWork,
    state: { windows: DerivedCloserState; editions: RevisionLogState },
    { inputs, output }: { inputs: OperatorInputs; output: Output },
  ) {
    this.#port = port;
    this.#work = work;
    this.#state = state;
    this.#output = output;
    const standings = () => inputs.current.map(({ standing }) => standing);
    this.#windows = new DerivedWindowCloser(records, new WindowEvaluator(work), state.windows, standings);
    this.#editions = new RevisionLog(records, incarnationOf(port.name), state.editions);
    this.openResults = new DerivedOpenResults(port, this.#windows, inputs);
  }

  /** Why its query was stopped, if it was. */
  get stopped(): string | undefined {
    return this.#windows.stopped;
  }

  get wish(): InputNeeds {
    const { recipe, nextEnd } = this.#windows;
    const { demand, readers } = this.#output;
    const awaited = Math.min(nextEnd, readers.awaited);
    return {
      demand: recipe.rollsUp && demand === Demand.open ? Demand.empty : demand,
      awaits: awaited === never ? null : recipe.inputTimeNeededFor(awaited),
    };
  }

  rewind(input: number): void {
    this.#windows.rewind(input);
    this.openResults.clear();
    this.#output.rewind();
  }

  take(input: number, sheets: WindowRows[]): void {
    for (const sheet of sheets) {
      if (sheet.revision === 0 || this.#windows.take(input, sheet, this.#port.now()))
        this.openResults.inputChanged(input, sheet);
    }
  }

  /** Publishes what is due, and returns when there will be more to do if nothing comes. */
  advance(): number {
    const windows = this.#windows;
    const output = this.#output;
    const now = this.#port.now();
    if (output.demand !== Demand.open) this.openResults.clear();
    if (!windows.allInputsReported) return never;
    // New SQL may read a backtest where the old did not.
    if (this.#state.windows.closedThrough === earliestMs) output.rewindFor(windows.standing.backtests);
    this.behind = !windows.advance(now, this.#publisher());
    const standing = this.#standing();
    output.sendToReaders([], standing, () => []);
    for (const { start, made } of this.openResults.takeChanged()) {
      const { result, sheet } = this.#edition(start, 0, made);
      if (result) output.sendToGateways(result);
      output.readers.offer(sheet());
    }
    const expiresAt = windows.expire(standing, now);
    this.#editions.dropBefore(this.#state.windows.keptFrom);
    return this.behind ? now : Math.min(expiresAt, windows.revisionDueAt, this.openResults.dueAt);
  }

  /** Its work is about to be replaced. */
  finishRevisions(): void {
    if (this.#windows.revisionDueAt < never && this.#windows.allInputsReported)
      this.#windows.finishRevisions(this.#publisher());
  }

  async peek(start: number | null, depthLeft: number): Promise<ReplyOf<"operator", "peek">> {
    const preview = await this.openResults.peek(start, depthLeft);
    if (preview === undefined) return unreachable;
    return { ...done, sheet: preview && this.#edition(preview.start, 0, preview.made).sheet() };
  }

  /** If an input does not answer, a closed result has to do. */
  async latest(closedOnly: boolean): Promise<PublishedResult | undefined> {
    const preview = closedOnly ? null : await this.openResults.peek(null, peekDepthMax);
    if (preview && !this.#windows.isClosed(preview.start)) return this.#edition(preview.start, 0, preview.made).result;
    const closed = this.#editions.latest(this.#windows.closableCurrent);
    return closed && closed.madeAt > this.#port.now() - this.#output.retentionMs ? closed : undefined;
  }

  #publisher(): Publisher {
    const before = this.#standing();
    return {
      wantsEmpty: this.#wantsEmpty,
      close: (start, made) => this.#close(start, made, before),
      abandon: (start) => this.#abandon(start, before),
      skip: (reason) => this.#output.sendGap(reason),
    };
  }

  /** New SQL begins later than the old, but those who read it have missed nothing by that. */
  #standing(): Omit<OutputStatus, "era"> {
    const { standing } = this.#windows;
    const version = this.#work.kind === "derive" ? this.#work.version : 0;
    return { ...standing, version, since: (version > 1 ? this.#output.status?.since : undefined) ?? standing.since };
  }

  get #wantsEmpty(): boolean {
    return (this.#output.demand ?? Demand.results) >= Demand.empty;
  }

  #close(start: number, made: EvaluatedWindow, standing: Omit<OutputStatus, "era">): void {
    if (made.empty && !this.#wantsEmpty) return;
    const revision = this.#editions.nextRevision(start);
    this.#publish({ start, revision, empty: made.empty, ...this.#edition(start, revision, made) }, standing);
  }

  /** A revision that cannot be made. The window keeps its rows, as incomplete. */
  #abandon(start: number, standing: Omit<OutputStatus, "era">): void {
    if (this.#work.kind === "join") return;
    const { query, version } = this.#work;
    const [revision, end] = [this.#editions.nextRevision(start), start + this.#windows.recipe.window.lengthMs];
    const result = this.#output.history.withEarlierRows(
      unmadeRevision({ query, version, start, end, revision, madeAt: this.#port.now() }),
    );
    this.#publish({ start, revision, empty: false, result, sheet: () => windowRowsOf(result) }, standing);
  }

  #publish({ start, revision, empty, result, sheet }: Closing, standing: Omit<OutputStatus, "era">): void {
    const output = this.#output;
    if (result) this.#editions.record(result, this.#windows.closableCurrent);
    else this.#editions.markUsed(start, revision);
    const end = start + this.#windows.recipe.window.lengthMs;
    const through = this.#state.windows.closedThrough;
    output.sendToReaders([{ end, ...(empty && { empty: true }) }], { ...standing, through }, () => [sheet()]);
    if (!result) return;
    if (!("unnamed" in this.#work)) output.addToHistory([result]);
    output.sendToGateways(result);
  }

  /** A join has no result, only a sheet. */
  #edition(start: number, revision: number, made: EvaluatedWindow): Edition {
    const work = this.#work;
    const { empty, complete, flags, output } = made;
    const end = start + this.#windows.recipe.window.lengthMs;
    if (work.kind === "join" || "tuples" in output) {
      return { sheet: () => ({ start, end, version: 0, revision, empty, complete, ...fitted(made) }) };
    }
    const { query, version } = work;
    const madeAt = this.#port.now();
    const result = serializeResult({ query, version, start, end, complete, revision, flags, madeAt, empty }, output);
    return { result, sheet: () => windowRowsOf(result) };
  }
}

/** A join's tuples as JSON, without the last if they are too long for a message. */
function fitted({ output, flags }: EvaluatedWindow): Pick<WindowRows, "json" | "flags"> {
  const texts: string[] = [];
  let characters = 0;
  for (const tuple of "tuples" in output ? output.tuples : []) {
    const text = JSON.stringify(tuple);
    characters += text.length + 1;
    if (characters > limits.resultCharactersMax)
      return { json: `[${texts.join()}]`, flags: [...new Set([...flags, "truncated" as const])] };
    texts.push(text);
  }
  return { json: `[${texts.join()}]`, flags };
}
