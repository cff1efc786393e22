/** Estimates the size of each join of a branch, by joining samples one term at a time, with bounded work. */

import { append, getOrCreate } from "../../lists.ts";
import type { Branch } from "../../sql/plan/derived/plan.ts";
import { candidateFinder } from "../execute/left-join.ts";
import { type JoinGraph, type TermSet, termsIn } from "../search/join-graph.ts";
import { type KeyedRow, stratifiedIndexes, type TermSample } from "./sample.ts";

/** How many of a join's tuples are kept as the sample for the next join. */
const tuplesKept = 256;
/** Fewer matches than this in a partial sample give only a bound on the size. */
const matchesTrusted = 10;

export interface JoinSize {
  /** The estimated number of tuples in a window. */
  readonly count: number;
  /** An even sample of the tuples. Each is indexed by term. */
  readonly tuples: readonly (readonly KeyedRow[])[];
  /** How many tuples each sampled one stands for: 1 if the sample is complete, and Infinity if it says nothing. */
  readonly weight: number;
}

export class JoinSizes {
  readonly #branch: Branch;
  readonly #graph: JoinGraph;
  readonly #samples: readonly TermSample[];
  readonly #sizes = new Map<TermSet, JoinSize>();
  readonly #indexes = new Map<string, Map<number | undefined, KeyedRow[]>>();

  constructor(branch: Branch, graph: JoinGraph, samples: readonly TermSample[]) {
    this.#branch = branch;
    this.#graph = graph;
    this.#samples = samples;
    for (const [term, { count, rows, weight }] of samples.entries()) {
      this.#sizes.set(1 << term, { count, weight, tuples: rows.map((row) => extended([], term, row)) });
    }
  }

  of(set: TermSet): JoinSize {
    return getOrCreate(this.#sizes, set, () => this.#measure(set));
  }

  /** The length of a window's JSON. An empty window is sent too, and counts as one tuple. */
  charsOf(set: TermSet): number {
    const tupleChars = termsIn(set).reduce((total, term) => total + this.#samples[term]!.rowChars, 0);
    return Math.max(1, this.of(set).count) * tupleChars;
  }

  #measure(set: TermSet): JoinSize {
    const term = this.#lastOf(set);
    const rest = set ^ (1 << term);
    const [before, sample] = [this.of(rest), this.#samples[term]!];
    const isLeft = rest === (1 << term) - 1 && this.#branch.terms[term]!.match !== undefined;
    const matches = isLeft ? this.#leftMatches(rest, term) : this.#matches(rest, term);
    const found = matches.reduce((total, rows) => total + rows.length, 0);
    const weight = before.weight * (isLeft ? 1 : sample.weight);
    let count = found * weight;
    if (isLeft) count = found > 0 ? count : before.count;
    else if (weight > 1 && found < matchesTrusted) {
      const expected = before.count * sample.count * this.#selectivity(rest, term);
      count = found > 0 ? Math.max(count / 2, expected) : expected;
      count = Math.min(count, (found + 1) * weight);
    }

    let [at, passed] = [0, 0];
    const tuples = stratifiedIndexes(found, tuplesKept, set << 3).map((place) => {
      while (place >= passed + matches[at]!.length) passed += matches[at++]!.length;
      return extended(before.tuples[at]!, term, matches[at]![place - passed]!);
    });
    if (found === 0) return { count, tuples, weight: weight === 1 ? 1 : Infinity };
    return { count, tuples, weight: Math.max(1, count / tuples.length) };
  }

  /** The term to join last: the one that leaves the smallest join, since that join's sample is the most complete. */
  #lastOf(set: TermSet): number {
    const terms = termsIn(set);
    if (this.#graph.ordered) return terms.at(-1)!;
    const removable = terms.filter((term) => this.#graph.connected(set ^ (1 << term)));
    const countWithout = (term: number) => this.of(set ^ (1 << term)).count;
    if (removable.length === 0) return terms[0]!;
    return removable.reduce((best, term) => (countWithout(term) < countWithout(best) ? term : best));
  }

  /** As `#matches`, for a LEFT JOIN. Only its equalities are tested, and a tuple with no match is kept. */
  #leftMatches(rest: TermSet, term: number): (readonly KeyedRow[])[] {
    const sampled = new Map(this.#samples[term]!.rows.map((keyed) => [keyed.row, keyed]));
    const candidatesOf = candidateFinder(this.#branch.terms[term]!.match!, [...sampled.keys()]);
    return this.of(rest).tuples.map((tuple) => {
      const rows = candidatesOf(tuple.map(({ row }) => row));
      return rows.length > 0 ? rows.map((row) => sampled.get(row)!) : [{ row: {}, keys: [] }];
    });
  }

  /** For each tuple of `rest`, the term's rows that it joins. */
  #matches(rest: TermSet, term: number): (readonly KeyedRow[])[] {
    const ties = this.#branch.equalities.flatMap(({ columns }, equality) => {
      const other = columns.find((each) => rest & (1 << each.term));
      return other && columns.some((each) => each.term === term) ? [{ equality, other: other.term }] : [];
    });
    const keyOf = (rowOf: (other: number) => KeyedRow) => {
      let key = 0;
      for (const { equality, other } of ties) {
        const part = rowOf(other).keys[equality];
        if (part === undefined) return undefined;
        key = (Math.imul(key, 0x9e3779b1) >> 1) ^ part;
      }
      return key;
    };

    const name = `${term}:${ties.map(({ equality }) => equality)}`;
    const index = getOrCreate(this.#indexes, name, () => {
      const byKey = new Map<number | undefined, KeyedRow[]>();
      for (const row of this.#samples[term]!.rows) {
        const key = keyOf(() => row);
        if (key !== undefined) append(byKey, key, row);
      }
      return byKey;
    });
    return this.of(rest).tuples.map((tuple) => index.get(keyOf((other) => tuple[other]!)) ?? []);
  }

  /**
   * The share of pairs expected to match, used when too few matches were seen. Two terms are assumed to join on a key
   * of the larger. With more, it is the term's most selective join with any one of the rest.
   */
  #selectivity(rest: TermSet, term: number): number {
    const sample = this.#samples[term]!;
    const shares = termsIn(rest).map((other) => {
      const { count, inputCount } = this.#samples[other]!;
      if (!this.#graph.tied(1 << other, 1 << term)) return 1;
      if (rest === 1 << other) return 1 / Math.max(1, inputCount, sample.inputCount);
      return this.of((1 << other) | (1 << term)).count / (count * sample.count || 1);
    });
    return Math.min(...shares);
  }
}

function extended(tuple: readonly KeyedRow[], term: number, row: KeyedRow): KeyedRow[] {
  const longer = tuple.slice();
  longer[term] = row;
  return longer;
}
