import { mergePresence, untold } from "../../folds/presence.ts";
import { storedDerivedPlan } from "../../folds/query-set.ts";
import { limits } from "../../protocol/limits.ts";
import type { DerivedQueryWork, JoinWork, WindowRows } from "../../protocol/messages/operators.ts";
import type { DerivedSql } from "../../protocol/metadata/directory.ts";
import type { Flag } from "../../protocol/schemas/replies.ts";
import { adminAllowance, resultStepsMaxOf, whyRefused, whyStopped } from "../../sql/allowance.ts";
import { OverBudget, StepMeter } from "../../sql/cost.ts";
import type { DerivedPlan, Lag, Shape, Tuple, WindowTuples } from "../../sql/plan/derived/plan.ts";
import type { QueryOutput, Row } from "../../sql/plan/plan.ts";
import { endOfWindow, firstEndingAfter, lastEndingBy, lastStartBy, startsHolding } from "../../windows/bounds.ts";
import type { Stage } from "../stage.ts";
import { type Relation, reordered } from "./hash-join.ts";
import { joinStep } from "./left-join.ts";

/** One input window, with the rows of each input that has sent any for it. */
export interface InputWindow {
  start: number;
  inputs: (WindowRows | undefined)[];
}

export interface EvaluatedWindow extends Pick<WindowRows, "empty" | "complete" | "flags" | "presence"> {
  /** A join gives tuples, and a query rows. */
  output: { tuples: readonly Tuple[] } | QueryOutput;
  /** Characters read. */
  work: number;
  /** Set if the window took too much work to finish: the reason why its query must stop. */
  stopReason?: string;
  /** Set if LAG may have needed earlier rows that are no longer kept. */
  lacksEarlier?: true;
}

/** Where LAG finds its values. */
export interface EarlierRows {
  /** Gives the rows of one input window their earlier values. Those may be incomplete, or may have been lost. */
  addTo(rows: readonly Row[], start: number, meter: StepMeter): { complete: boolean; lacks: boolean };
}

const stopped: EvaluatedWindow = {
  empty: false,
  complete: false,
  flags: ["stopped"],
  output: { rows: [], readingCount: 0 },
  work: 0,
};

/** What a stopped query gives in place of a window's rows. */
export function stoppedWindow(inputWindows: Iterable<InputWindow>): EvaluatedWindow {
  for (const { inputs } of inputWindows) if (inputs.some((input) => input && !input.empty)) return stopped;
  return { ...stopped, empty: true };
}

/** Computes an operator's windows from the windows of its inputs, for a join or a derived query. */
export class WindowEvaluator {
  /** One for each input. */
  readonly stages: readonly Stage[];
  readonly window: Shape["window"];
  readonly inputWindow: Shape["window"];
  readonly rollsUp: boolean;
  readonly lag: Lag | undefined;
  /** Why the SQL would be refused today. Only SQL that was stored before there were budgets can have one. */
  readonly refusal: string | undefined;
  readonly #plan: DerivedPlan;
  readonly #joined: Stage | undefined;

  constructor(work: DerivedQueryWork | JoinWork) {
    const plan = storedDerivedPlan(work);
    this.#plan = plan;
    this.#joined = work.kind === "join" ? work.stage : undefined;
    this.refusal = this.#joined ? undefined : whyRefused(plan.cost, adminAllowance);
    this.stages = stagesOf(work);
    this.rollsUp = plan.rollsUp && !this.#joined;
    this.lag = plan.lag;
    this.inputWindow = plan.inputWindow;
    this.window = this.rollsUp ? plan.shape.window : plan.inputWindow;
  }

  /** The starts of the output windows that an input window belongs to, earliest first. */
  startsOf(inputStart: number): number[] {
    return this.rollsUp ? [...startsHolding(this.window, inputStart)] : [inputStart];
  }

  /** The starts of the input windows that belong to an output window, as [from, to). */
  inputStartsOf(start: number): [number, number] {
    return [start, this.rollsUp ? endOfWindow(this.window, start) : start + 1];
  }

  /** The time through which the inputs must be complete for the output to be complete through `time`. */
  inputTimeNeededFor(time: number): number {
    return this.rollsUp ? endOfWindow(this.inputWindow, lastStartBy(this.inputWindow, time - 1)) : time;
  }

  /** The inverse: the end of the last output window that is complete when the inputs are complete through `time`. */
  completeThrough(time: number): number {
    const { window, inputWindow } = this;
    const reach = this.rollsUp ? firstEndingAfter(inputWindow, time) : time;
    return endOfWindow(window, lastEndingBy(window, reach));
  }

  /**
   * An input that sent nothing counts as its entry in `emptyInputs`. Input windows are parsed one at a time. `earlier`
   * is needed if there is a `lag`, and `start` is that of the window that it makes.
   */
  evaluate(
    inputWindows: Iterable<InputWindow>,
    emptyInputs: readonly (readonly Tuple[])[],
    { start: ownStart, earlier }: { start?: number | undefined; earlier?: EarlierRows | undefined } = {},
  ): EvaluatedWindow {
    const { stages, rollsUp, lag } = this;
    const status: Omit<EvaluatedWindow, "flags" | "output"> = { empty: true, complete: true, work: 0 };
    const flags = new Set<Flag>();
    const parsed = (function* () {
      let [rows, lacksPresence] = [0, false];
      for (const { start, inputs } of inputWindows) {
        for (const input of inputs.filter((each) => each !== undefined)) {
          status.complete &&= input.complete;
          status.work += input.json.length;
          for (const flag of input.flags) flags.add(flag);
          if (input.presence) status.presence = mergePresence(status.presence ?? [], input.presence);
          else lacksPresence ||= !input.empty;
        }
        if (lacksPresence && status.presence) status.presence = mergePresence(status.presence, [untold]);
        const empty = inputs.every((input) => input?.empty ?? true);
        status.empty &&= empty;
        if (empty && (rollsUp || lag)) continue;
        const relations = stages.map(({ terms }, index) => {
          const json = inputs[index]?.json;
          return { terms, tuples: json === undefined ? emptyInputs[index]! : (JSON.parse(json) as Tuple[]) };
        });
        rows += relations.reduce((sum, { tuples }) => sum + tuples.length, 0);
        if (rows > limits.windowRowsMax) return void flags.add("truncated");
        yield { start, relations };
      }
    })();

    if (this.#joined) {
      const { branch, terms } = this.#joined;
      const { start, relations } = parsed.next().value!;
      const { tuples, truncated } = joinStep(
        this.#plan.branches[branch]!,
        [relations[0]!, relations[1]!],
        terms,
        start,
      );
      if (truncated) flags.add("truncated");
      return { ...status, flags: [...flags], output: { tuples } };
    }
    const meter = new StepMeter(resultStepsMaxOf(adminAllowance, limits.groupsMax));
    const windows = (function* (): Generator<WindowTuples> {
      for (const { start, relations } of parsed) {
        if (earlier) {
          const stepsBefore = meter.steps;
          const { complete, lacks } = earlier.addTo(relations[0]!.tuples.flat(), start, meter);
          status.complete &&= complete;
          status.work += meter.steps - stepsBefore;
          if (lacks) status.lacksEarlier = true;
        }
        yield { start, branches: relations.map(inTermOrder) };
      }
    })();
    try {
      const output = this.#plan.finish(windows, limits.groupsMax, meter, ownStart);
      if (output.other) flags.add("overflow");
      if (output.listCut) flags.add("list_cut");
      return { ...status, flags: [...flags], output };
    } catch (error) {
      if (!(error instanceof OverBudget)) throw error;
      return { ...stopped, work: status.work, stopReason: whyStopped.result(this.#plan.cost, adminAllowance) };
    }
  }
}

function inTermOrder(relation: Relation): readonly Tuple[] {
  const order = relation.terms.toSorted((left, right) => left - right);
  return reordered(relation, order);
}

export function stagesOf(work: DerivedQueryWork | JoinWork): readonly Stage[] {
  return work.kind === "join" ? work.stage.join!.sides : work.stages;
}

/** The input that a stage of one term reads. */
export function inputOf(derivation: DerivedSql, { branch, terms }: Stage) {
  const term = storedDerivedPlan(derivation).branches[branch]!.terms[terms[0]!]!;
  return { ...derivation.inputs.find(({ name }) => name === term.input)!, filter: term.filter };
}
