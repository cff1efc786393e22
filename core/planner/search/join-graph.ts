import type { Branch } from "../../sql/plan/derived/plan.ts";

/** Some terms of a branch: term n is bit n. */
export type TermSet = number;

export function termsIn(set: TermSet): number[] {
  const terms: number[] = [];
  for (let term = 0; set >> term > 0; term++) if (set & (1 << term)) terms.push(term);
  return terms;
}

/** Which terms of a branch an equality ties together, and so which joins are worth making. */
export class JoinGraph {
  readonly all: TermSet;
  /**
   * The sets that a plan may join, each listed after its subsets, with every way to split it in two. A set is either
   * connected or tied to nothing outside it, so a cross product is made only where the query asks for one, and last.
   */
  readonly splits = new Map<TermSet, [TermSet, TermSet][]>();
  /** A branch with a LEFT JOIN is joined in the order written, so its only sets are its terms and its beginnings. */
  readonly ordered: boolean;
  readonly #ties: TermSet[];

  constructor({ terms, equalities }: Branch) {
    this.all = (1 << terms.length) - 1;
    this.#ties = equalities.map(({ columns }) => columns.reduce((set, { term }) => set | (1 << term), 0));
    this.ordered = terms.some(({ match }) => match);
    if (this.ordered) {
      for (const term of terms.keys()) {
        const own = 1 << term;
        this.splits.set(own, []);
        if (term > 0) this.splits.set(2 * own - 1, [[own - 1, own]]);
      }
      return;
    }
    for (let set = 1; set <= this.all; set++) {
      if (!this.connected(set) && this.tied(set, this.all ^ set)) continue;
      const splits: [TermSet, TermSet][] = [];
      for (const left of this.splits.keys()) {
        const holdsFirst = (left & set & -set) !== 0;
        if (holdsFirst && (left & set) === left && this.splits.has(set ^ left)) splits.push([left, set ^ left]);
      }
      this.splits.set(set, splits);
    }
  }

  tied(left: TermSet, right: TermSet): boolean {
    return this.#ties.some((tie) => tie & left && tie & right);
  }

  connected(set: TermSet): boolean {
    let reached = set & -set;
    for (let before = 0; before !== reached; ) {
      before = reached;
      for (const tie of this.#ties) if (tie & reached) reached |= tie & set;
    }
    return reached === set;
  }
}
