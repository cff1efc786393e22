import type { CostSpace } from "../../../core/cost-space/space.ts";
import { hashJoin, type Relation } from "../../../core/planner/execute/hash-join.ts";
import type { PlanningProblem } from "../../../core/planner/physical-plan.ts";
import { JoinGraph, type TermSet, termsIn } from "../../../core/planner/search/join-graph.ts";
import type { Stage } from "../../../core/planner/stage.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { Host } from "../../../core/protocol/regions.ts";

/** The real rates of a query of one branch, from joining its samples in full. An empty window counts as one row. */
export class Truth {
  readonly problem: PlanningProblem;
  readonly graph: JoinGraph;
  readonly resultRate: number;
  readonly #relations = new Map<string, Relation>();
  readonly #rates = new Map<string, number>();

  constructor(problem: PlanningProblem) {
    this.problem = problem;
    this.graph = new JoinGraph(problem.plan.branches[0]!);
    const { tuples } = this.#relation(this.graph.all, true);
    const { rows } = problem.plan.finish([{ start: 0, branches: [tuples] }], limits.groupsMax);
    const blank = Object.fromEntries(problem.plan.columns.map((name) => [name, null]));
    this.resultRate = this.#perSecond(JSON.stringify(rows.length > 0 ? rows : [blank]).length);
  }

  hostOf(term: number): Host {
    return this.#inputOf(term).host;
  }

  /** The byte rate of the join of any set of terms, including cross products. */
  rateOf(set: TermSet, filtered = true): number {
    const known = this.#rates.get(`${set} ${filtered}`);
    if (known !== undefined) return known;
    const pieces = this.#componentsOf(set).map((piece) => {
      const { terms, tuples } = this.#relation(piece, filtered);
      const weighed = tuples.length > 0 ? tuples : [terms.map((term) => this.#inputOf(term).sample![0])];
      return { count: tuples.length, chars: (JSON.stringify(weighed.flat()).length - 1) / weighed.length };
    });
    const count = pieces.reduce((product, piece) => product * piece.count, 1);
    const rate = this.#perSecond(Math.max(1, count) * pieces.reduce((total, piece) => total + piece.chars, 0));
    this.#rates.set(`${set} ${filtered}`, rate);
    return rate;
  }

  /** Over the links that the plan adds: Σ rate × round trip in `space`, and Σ rate. */
  score(space: CostSpace, { host, stages }: { host: Host; stages: readonly Stage[] }) {
    const score = { cost: this.resultRate * space.roundTripMs(host, this.problem.consumer), traffic: this.resultRate };
    const add = ({ terms, filtered, join }: Stage, to: Host): void => {
      const from = join?.shared?.host ?? join?.host ?? this.hostOf(terms[0]!);
      const rate = this.rateOf(
        terms.reduce((set, term) => set | (1 << term), 0),
        filtered,
      );
      score.cost += rate * space.roundTripMs(from, to);
      score.traffic += rate;
      if (join && !join.shared) for (const side of join.sides) add(side, from);
    };
    add(stages[0]!, host);
    return score;
  }

  #componentsOf(set: TermSet): TermSet[] {
    if (set === 0) return [];
    let largest = set;
    while ((largest & set) !== largest || !this.graph.connected(largest)) largest--;
    return [largest, ...this.#componentsOf(set ^ largest)];
  }

  /** `set` is connected. */
  #relation(set: TermSet, filtered: boolean): Relation {
    const known = this.#relations.get(`${set} ${filtered}`);
    if (known) return known;
    const [branch, terms] = [this.problem.plan.branches[0]!, termsIn(set)];
    const [left, right] = this.graph.splits.get(set)![0] ?? [];
    const filter = filtered ? branch.terms[terms[0]!]!.filter : undefined;
    const tuples =
      left && right
        ? hashJoin(branch, [this.#relation(left, filtered), this.#relation(right, filtered)], terms, Infinity).tuples
        : this.#inputOf(terms[0]!).sample!.flatMap((row) => (!filter || filter.passes(row) ? [[row]] : []));
    this.#relations.set(`${set} ${filtered}`, { terms, tuples });
    return { terms, tuples };
  }

  #inputOf(term: number) {
    return this.problem.inputs.get(this.problem.plan.branches[0]!.terms[term]!.input)!;
  }

  #perSecond(chars: number): number {
    return (1000 * chars) / this.problem.plan.inputWindow.everyMs;
  }
}
