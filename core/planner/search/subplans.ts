import { getOrCreate } from "../../lists.ts";
import type { Host } from "../../protocol/regions.ts";
import type { Branch } from "../../sql/plan/derived/plan.ts";
import { JoinSizes } from "../estimate/join-sizes.ts";
import { rowsMaxFor, sampleTerm } from "../estimate/sample.ts";
import type { PlanningProblem } from "../physical-plan.ts";
import { canonicalTermOrder, type IdOf, type Subplan, signatureOf } from "../stage.ts";
import { JoinGraph, type TermSet, termsIn } from "./join-graph.ts";

/** The sizes, rates and signatures of one branch's subplans, with or without filters. Each is computed on demand. */
export class Subplans {
  readonly index: number;
  readonly filtered: boolean;
  readonly graph: JoinGraph;
  readonly #problem: PlanningProblem;
  readonly #branch: Branch;
  readonly #idOf: IdOf;
  readonly #signatures = new Map<TermSet, string>();
  #sizes: JoinSizes | undefined;
  #termOrder: number[] | undefined;

  constructor(problem: PlanningProblem, index: number, filtered: boolean) {
    this.index = index;
    this.filtered = filtered;
    this.#problem = problem;
    this.#branch = problem.plan.branches[index]!;
    this.#idOf = (input) => problem.inputs.get(input)!.id;
    this.graph = new JoinGraph(this.#branch);
  }

  get sizes(): JoinSizes {
    if (this.#sizes) return this.#sizes;
    const how = { filtered: this.filtered, rowsMax: rowsMaxFor(this.#problem.plan.branches.length) };
    const samples = termsIn(this.graph.all).map((term) =>
      sampleTerm(this.#branch, term, this.#inputOf(term).sample, how),
    );
    this.#sizes = new JoinSizes(this.#branch, this.graph, samples);
    return this.#sizes;
  }

  /** Characters a second; above zero. */
  rateOf(set: TermSet): number {
    return (1000 * this.sizes.charsOf(set)) / this.#problem.plan.inputWindow.everyMs;
  }

  hostOf(term: number): Host {
    return this.#inputOf(term).host;
  }

  hasFilter(set: TermSet): boolean {
    return termsIn(set).some((term) => this.#branch.terms[term]!.filter);
  }

  subplanOf(set: TermSet): Subplan {
    this.#termOrder ??= canonicalTermOrder(this.#branch, termsIn(this.graph.all), this.filtered, this.#idOf);
    const terms = this.#termOrder.filter((term) => set & (1 << term));
    return { branch: this.index, terms, filtered: this.filtered };
  }

  signatureOf(set: TermSet): string {
    return getOrCreate(this.#signatures, set, () => signatureOf(this.#branch, this.subplanOf(set), this.#idOf));
  }

  #inputOf(term: number) {
    return this.#problem.inputs.get(this.#branch.terms[term]!.input)!;
  }
}
