import type { PartialAggregate } from "../../../core/folds/partial-aggregate.ts";
import { type Presence, presenceBeside } from "../../../core/folds/presence.ts";
import { paneKindOf, type Query } from "../../../core/folds/query-set.ts";
import { type PublishedResult, serializeResult } from "../../../core/protocol/data/result.ts";
import type { Flag } from "../../../core/protocol/schemas/replies.ts";
import { never } from "../../../core/protocol/time.ts";
import type { Moves } from "../../../core/series/moves.ts";
import { allowanceOf, resultStepsMaxOf, whyStopped } from "../../../core/sql/allowance.ts";
import { OverBudget, StepMeter } from "../../../core/sql/cost.ts";
import type { QueryOutput } from "../../../core/sql/plan/plan.ts";
import { endOfWindow, overlapsSpan, spanOfWindow } from "../../../core/windows/bounds.ts";
import { type AssemblyOptions, WindowAssembly } from "../panes/window-assembly.ts";
import type { TurnContext } from "./turn-context.ts";

/** Finishing a sketch sorts or walks it. Each character of a result is written, stored and sent several times. */
const stepsPer = { readByte: 1 / 8, character: 1, result: 10_000 } as const;

interface BuildRequest extends Omit<AssemblyOptions, "settledThrough"> {
  start: number;
  /** 0 for an open window. */
  revision: number;
  complete: boolean;
}

type Heading = BuildRequest & { lacksExpired?: boolean | undefined };

export interface BuiltResult {
  /** Undefined if the steps ran out. */
  result: PublishedResult | undefined;
  /** The aggregates from which it was made, unless the query is stopped. */
  partial?: PartialAggregate;
  /** The result lacks something of its series, for which a scan has been asked. */
  waits?: boolean | undefined;
  /** How its counters have moved. */
  moves?: Moves | undefined;
  steps: number;
  /** `steps` without the cost of building blocks, which depends on what other queries have left in the cache. */
  ownSteps: number;
}

/** Builds one query's results from its panes, and stops the query if a result takes more work than is allowed. */
export class ResultBuilder {
  /** Why the query is stopped, if it is. Its results then have no rows, and say so. */
  stopped: string | undefined;
  readonly #query: Query;
  readonly #missed: { oldest: number; newest: number };

  /** `missed` is the span of the readings that the query does not cover. */
  constructor(query: Query, missed: { oldest: number; newest: number }) {
    this.stopped = query.stopped;
    this.#query = query;
    this.#missed = missed;
  }

  /** The start of the query's first pane in [from, to), or with `reverse` its last. */
  paneIn({ querySet, panes }: TurnContext, from: number, to: number, reverse = false): number | undefined {
    const set = this.stopped ? undefined : querySet.paneSets.get(this.#query.paneSet)!;
    return set && panes.starts(set, from, to, { reverse, limit: 1 })[0];
  }

  /** No value from before the window with this start holds past the time that it gives. */
  heldUntil(turn: TurnContext, start: number): number {
    return (this.stopped ? undefined : turn.seriesOf(this.#query)?.heldUntil(start)) ?? -never;
  }

  build(request: BuildRequest, turn: TurnContext): BuiltResult {
    const query = this.#query;
    if (this.stopped) {
      const result = this.#serialize({ ...request, complete: false }, { rows: [], readingCount: 0 }, true, turn);
      return { result, steps: stepsPer.result, ownSteps: 0 };
    }
    const assembly = assemblyOf(query, request, turn);
    const partial = assembly.window(request.start);
    if (!partial) return { result: undefined, steps: assembly.steps, ownSteps: 0 };

    // A closed window is over, even if a new clock says that it is not.
    const now = request.revision > 0 ? never : Math.max(turn.present, turn.closableThrough);
    const series = turn.seriesOf(query)?.place(partial, spanOfWindow(query.plan.window, request.start), now);
    const { window: placed, waits, ownSteps = 0, searchSteps = 0 } = series ?? {};
    const { groupCount } = placed ?? partial;
    const allowance = allowanceOf(query.startedBy);
    const meter = new StepMeter(resultStepsMaxOf(allowance, groupCount));
    try {
      meter.spend(partial.weight * stepsPer.readByte + ownSteps);
      // Fail before starting if the rows alone would pass the limit.
      meter.require(groupCount * query.plan.cost.row.steps);
      const empty = placed?.isEmpty ?? partial.readingCount === 0;
      const output = query.plan.finish(empty ? undefined : (placed ?? partial), meter, request.start);
      if (placed?.overflowed) output.seriesLost = true;
      // An earlier revision may have had a step from a reading that has since expired.
      const lacksExpired = request.revision > 1 && !empty && turn.seriesOf(query)?.lacksExpired(partial, request.start);
      const heading = { ...request, complete: request.complete && !waits, lacksExpired };
      const result = this.#serialize(heading, output, empty, turn);
      const steps = meter.steps + result.json.length * stepsPer.character + stepsPer.result;
      const costs = { steps: steps + assembly.steps + searchSteps, ownSteps: steps + assembly.windowSteps };
      return { result, partial, waits, moves: placed?.moves, ...costs };
    } catch (error) {
      if (!(error instanceof OverBudget)) throw error;
      this.stopped = whyStopped.result(query.plan.cost, allowance);
      return { ...this.build(request, turn), steps: meter.steps + assembly.steps };
    }
  }

  /** The groups that had readings in a window that has just been built, whether or not it has rows for them. */
  presenceIn(start: number, { partial }: BuiltResult, turn: TurnContext): Presence {
    const { id, name, plan } = this.#query;
    const apart = turn.querySet.presence.get(id);
    const beside = apart && assemblyOf(apart, { storesChangedBlocks: true }, turn).window(start);
    return this.stopped ? [] : presenceBeside(name, plan, partial, beside);
  }

  #serialize(request: Heading, output: QueryOutput, empty: boolean, turn: TurnContext): PublishedResult {
    const { start, revision } = request;
    const { name: query, version, plan } = this.#query;
    const end = endOfWindow(plan.window, start);
    const flags: Flag[] = [];
    const coverage = this.stopped ? undefined : turn.coverageOf(this.#query);
    const span = { from: start, to: end };
    const midway =
      paneKindOf(this.#query) === "whole" ? coverage?.isPartial(span) : overlapsSpan(start, end, this.#missed);
    if (midway || request.lacksExpired) flags.push("started_midway");
    if (output.other || output.seriesLost) flags.push("overflow");
    if (output.listCut) flags.push("list_cut");

    if (this.stopped) flags.push("stopped");
    const complete = request.complete && !coverage?.isInexact(span);
    return serializeResult({ query, version, start, end, complete, revision, flags, madeAt: turn.now, empty }, output);
  }
}

function assemblyOf(query: Query, options: Omit<AssemblyOptions, "settledThrough">, turn: TurnContext): WindowAssembly {
  // On a manual clock too, readings mostly come in time order, so panes before the newest seldom change.
  const settledThrough = turn.clock === "wall" ? turn.closableThrough : turn.present;
  const set = turn.querySet.paneSets.get(query.paneSet)!;
  return new WindowAssembly(query, set, turn.panes, { ...options, settledThrough });
}
