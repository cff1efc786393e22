import { RevisionLog } from "../../../cluster/revision-log.ts";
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
import type { Output } from "../delivery/output.ts";
import type { InputNeeds, OperatorInputs } from "../inputs/operator-inputs.ts";
import type { OperatorState, OperatorStore } from "../operator-state.ts";
import { DerivedOpenResults, peekDepthMax } from "./open-results.ts";
import { DerivedWindowCloser, type Publisher } from "./window-closer.ts";
import { windowRowsOf } from "./window-rows.ts";

/** One window, as users and as other operators get it. A join has no result for users. */
interface WindowOutput extends Pick<WindowRows, "start" | "end" | "revision" | "empty"> {
  result?: PublishedResult;
  rows(): WindowRows;
}

/** The work of an operator that builds its results from other operators' results: a query over queries, or a join. */
export class DerivedQuery {
  readonly openResults: DerivedOpenResults;
  /** Whether the last turn ended with windows still due. */
  behind = false;
  readonly #port: Port;
  readonly #work: DerivedQueryWork | JoinWork;
  readonly #state: OperatorState;
  readonly #output: Output;
  readonly #closer: DerivedWindowCloser;
  readonly #revisionLog: RevisionLog;

  constructor(
    port: Port,
    { records, state }: OperatorStore,
    work: DerivedQueryWork | JoinWork,
    inputs: OperatorInputs,
    output: Output,
  ) {
    this.#port = port;
    this.#work = work;
    this.#state = state;
    this.#output = output;
    this.#closer = new DerivedWindowCloser(records, new WindowEvaluator(work), state.windows, inputs);
    this.#revisionLog = new RevisionLog(records, incarnationOf(port.name), state.editions);
    this.openResults = new DerivedOpenResults(port, this.#closer, inputs);
  }

  get stopped(): string | undefined {
    return this.#closer.stopped;
  }

  get needs(): InputNeeds {
    const { evaluator, closing, firstWithData } = this.#closer;
    const { demand, readers } = this.#output;
    const awaited = Math.min(closing.endOf(firstWithData), readers.awaited);
    return {
      demand: evaluator.rollsUp && demand === Demand.open ? Demand.empty : demand,
      awaits: awaited === never ? null : evaluator.inputTimeNeededFor(awaited),
    };
  }

  rewind(input: number): void {
    this.#closer.rewind(input);
    this.openResults.clear();
    this.#output.rewind();
  }

  take(input: number, received: WindowRows[]): void {
    for (const rows of received) {
      if (rows.revision === 0 || this.#closer.take(input, rows, this.#port.now()))
        this.openResults.inputChanged(input, rows);
    }
  }

  /** Publishes what is due, and returns when there will be more to do if nothing comes. */
  advance(): number {
    const closer = this.#closer;
    const output = this.#output;
    const now = this.#port.now();
    if (output.demand !== Demand.open) this.openResults.clear();
    if (!closer.allInputsReported) return never;
    // New SQL may read a backtest where the old did not.
    if (this.#state.windows.closedThrough === earliestMs) output.rewindFor(closer.status.backtests);
    this.behind = !closer.advance(now, this.#publisher());
    const status = this.#status();
    output.sendToReaders([], status, () => []);
    for (const { start, evaluated } of this.openResults.takeChanged()) {
      const { result, rows } = this.#outputOf(start, 0, evaluated);
      if (result) output.sendToGateways(result);
      output.readers.offer(rows());
    }
    const expiresAt = closer.expire(status, now);
    this.#revisionLog.dropBefore(this.#state.windows.keptFrom);
    return this.behind ? now : Math.min(expiresAt, closer.revisionDueAt, this.openResults.dueAt);
  }

  /** Called before the operator's work is replaced. */
  finishRevisions(): void {
    if (this.#closer.revisionDueAt < never && this.#closer.allInputsReported)
      this.#closer.finishRevisions(this.#publisher());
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

  #publisher(): Publisher {
    const before = this.#status();
    const wantsEmpty = (this.#output.demand ?? Demand.results) >= Demand.empty;
    return {
      wantsEmpty,
      close: (start, evaluated) => {
        if (evaluated.empty && !wantsEmpty) return;
        this.#publish(this.#outputOf(start, this.#revisionLog.nextRevision(start), evaluated), before);
      },
      abandon: (start) => this.#abandon(start, before),
      skip: (reason) => this.#output.sendGap(reason),
    };
  }

  /** New SQL starts later than the old did, but readers have missed nothing, so `since` stays as it was. */
  #status(): Omit<OutputStatus, "era"> {
    const { status } = this.#closer;
    const version = this.#work.kind === "derive" ? this.#work.version : 0;
    return { ...status, version, since: (version > 1 ? this.#output.status?.since : undefined) ?? status.since };
  }

  /** Gives up a revision. The window keeps its earlier rows, and is marked as incomplete. */
  #abandon(start: number, status: Omit<OutputStatus, "era">): void {
    if (this.#work.kind === "join") return;
    const { query, version } = this.#work;
    const [revision, end] = [this.#revisionLog.nextRevision(start), this.#closer.closing.endOf(start)];
    const result = this.#output.history.withEarlierRows(
      unmadeRevision({ query, version, start, end, revision, madeAt: this.#port.now() }),
    );
    this.#publish({ start, end, revision, empty: false, result, rows: () => windowRowsOf(result) }, status);
  }

  #publish({ start, end, revision, empty, result, rows }: WindowOutput, status: Omit<OutputStatus, "era">): void {
    const output = this.#output;
    if (result) this.#revisionLog.record(result, this.#closer.closableCurrent);
    else this.#revisionLog.markUsed(start, revision);
    const through = this.#state.windows.closedThrough;
    output.sendToReaders([{ end, ...(empty && { empty: true }) }], { ...status, through }, () => [rows()]);
    if (!result) return;
    if (!("unnamed" in this.#work)) output.addToHistory([result]);
    output.sendToGateways(result);
  }

  #outputOf(start: number, revision: number, evaluated: EvaluatedWindow): WindowOutput {
    const work = this.#work;
    const { empty, complete, flags, output } = evaluated;
    const end = this.#closer.closing.endOf(start);
    const window = { start, end, revision, empty };
    if (work.kind === "join" || "tuples" in output) {
      const rows = () => ({ start, end, version: 0, revision, empty, complete, ...tuplesWithinLimit(evaluated) });
      return { ...window, rows };
    }
    const { query, version } = work;
    const result = serializeResult({ ...window, query, version, complete, flags, madeAt: this.#port.now() }, output);
    return { ...window, result, rows: () => windowRowsOf(result) };
  }
}

/** A join's tuples as JSON. If they are too long for a message, the last ones are cut and the window is flagged. */
function tuplesWithinLimit({ output, flags }: EvaluatedWindow): Pick<WindowRows, "json" | "flags"> {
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
