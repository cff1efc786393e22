import { digest } from "../protocol/hash.ts";
import type { Host } from "../protocol/regions.ts";
import type { Branch } from "../sql/plan/derived/plan.ts";

/** Some terms of a branch, joined. */
export interface Subplan {
  branch: number;
  /** In the order of its tuples' rows, which is that of `canonicalTermOrder`. */
  terms: number[];
  /** Whether each term's filter is applied where its rows come from. */
  filtered: boolean;
}

/** A subplan and the operator that produces it: the input's own for one term, or a join operator for more. */
export interface Stage extends Subplan {
  /** Characters a second, as planned. */
  rate: number;
  join?: Join;
}

export interface Join {
  sides: [Stage, Stage];
  signature: string;
  /** Where the join runs, unless it is shared. */
  host: Host;
  /** A running operator to reuse. The other fields say how to make a new one if that has stopped meanwhile. */
  shared?: { operator: string; host: Host };
}

/** Maps an input's name to the id of its query. */
export type IdOf = (input: string) => string;

function termKey({ terms }: Branch, term: number, filtered: boolean, idOf: IdOf): string {
  const { input, filter } = terms[term]!;
  return JSON.stringify([idOf(input), (filtered && filter?.canonical) || null]);
}

/** An order that does not depend on how a query was written, so that equal joins give equal tuples. */
export function canonicalTermOrder(branch: Branch, terms: readonly number[], filtered: boolean, idOf: IdOf): number[] {
  const keys = new Map(terms.map((term) => [term, termKey(branch, term, filtered, idOf)]));
  return terms.toSorted((left, right) =>
    keys.get(left) === keys.get(right) ? left - right : keys.get(left)! < keys.get(right)! ? -1 : 1,
  );
}

/** Subplans with the same signature have the same tuples, whatever their queries and join orders. */
export function signatureOf(branch: Branch, { terms, filtered }: Omit<Subplan, "branch">, idOf: IdOf): string {
  const equalities = branch.equalities.flatMap(({ columns, asText }) => {
    const within = columns.filter(({ term }) => terms.includes(term));
    const places = within.map(({ term, column }) => JSON.stringify([terms.indexOf(term), column]));
    return places.length < 2 ? [] : [JSON.stringify([places.sort(), asText])];
  });
  const parts: unknown[] = [terms.map((term) => termKey(branch, term, filtered, idOf)), equalities.sort()];
  const placeOf = (term: number) => terms.indexOf(term);
  const matches = terms.map((term) => branch.terms[term]!.match?.canonical(placeOf));
  // With a LEFT JOIN the order of the terms matters, and it is that of their numbers.
  if (matches.some((match) => match !== undefined)) parts.push(terms, matches);
  return digest(JSON.stringify(parts));
}
