import { append } from "../../lists.ts";
import { unquoted } from "../../protocol/data/quoted-numbers.ts";
import type { Branch, Equality, Tuple } from "../../sql/plan/derived/plan.ts";
import { getColumn, type Row } from "../../sql/plan/plan.ts";

/** Tuples, with the terms whose rows they hold. */
export interface Relation {
  readonly terms: readonly number[];
  readonly tuples: readonly Tuple[];
}

/** The same tuples with their rows in another order. */
export function reordered({ terms, tuples }: Relation, order: readonly number[]): readonly Tuple[] {
  const places = order.map((term) => terms.indexOf(term));
  if (places.every((place, index) => place === index)) return tuples;
  return tuples.map((tuple) => places.map((place) => tuple[place]!));
}

/**
 * An inner hash join, with each tuple's rows in `order`. It applies every equality that has two columns among the
 * joined terms, and stops after `tuplesMax` tuples.
 */
export function hashJoin(
  branch: Branch,
  [left, right]: readonly [Relation, Relation],
  order: readonly number[],
  tuplesMax: number,
): { tuples: readonly Tuple[]; truncated: boolean } {
  const within = ({ columns }: Equality, { terms }: Relation) => columns.filter(({ term }) => terms.includes(term));
  const binding = branch.equalities.filter((each) => within(each, left).length + within(each, right).length > 1);
  const keyer = (side: Relation, other: Relation) => {
    const tests = binding
      .map((each) => ({
        asText: each.asText,
        across: within(each, other).length > 0,
        cells: within(each, side).map(({ term, column }) => ({ place: side.terms.indexOf(term), column })),
      }))
      .filter(({ cells }) => cells.length > 0);
    return (tuple: Tuple): string | undefined => {
      let key = "";
      for (const { cells, asText, across } of tests) {
        const [first, ...rest] = cells.map(({ place, column }) => joinKeyOf(tuple[place]!, column, asText));
        if (first === undefined || rest.some((each) => each !== first)) return undefined;
        if (across) key += `${first},`;
      }
      return key;
    };
  };

  const [leftKey, rightKey] = [keyer(left, right), keyer(right, left)];
  const matches = new Map<string | undefined, Tuple[]>();
  for (const tuple of right.tuples) {
    const key = rightKey(tuple);
    if (key !== undefined) append(matches, key, tuple);
  }
  const tuples: Tuple[] = [];
  const finished = (truncated: boolean) => ({
    tuples: reordered({ terms: [...left.terms, ...right.terms], tuples }, order),
    truncated,
  });
  for (const tuple of left.tuples) {
    for (const match of matches.get(leftKey(tuple)) ?? []) {
      if (tuples.length === tuplesMax) return finished(true);
      tuples.push([...tuple, ...match]);
    }
  }
  return finished(false);
}

/**
 * Equal for values that are equal in a join; undefined for NULL and lists. "7" and "07" both equal 7, so they may get
 * the same key. The query tests each tuple again, which tells them apart.
 */
export function joinKeyOf(row: Row, column: string, asText: boolean): string | undefined {
  const value = getColumn(row, column);
  if (typeof value === "object") return undefined;
  return typeof value === "boolean" ? String(value) : JSON.stringify(String(asText ? value : unquoted(value)));
}
