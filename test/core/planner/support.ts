import { cloudflareGeography } from "../../../core/cost-space/cloudflare-geography.ts";
import { CostSpace } from "../../../core/cost-space/space.ts";
import type { Relation } from "../../../core/planner/execute/hash-join.ts";
import type { Branch, Equality, Term, Tuple } from "../../../core/sql/plan/derived/plan.ts";
import type { Json, Row } from "../../../core/sql/plan/plan.ts";
import { sample } from "../../../sim/experiments/placement/survey.ts";
import type { Random } from "../../../sim/platform/random.ts";

export const regions = CostSpace.of(cloudflareGeography.seed);

export type Tables = Record<string, Row[]>;

const values: Json[] = [1, 1, 1, 1, 2, "1", "01", "1,", 1.5, true, "true", null, [1]];

/** Three small tables of values that are easily confused. Some rows lack `y`. */
export function drawTables(random: Random): Tables {
  const drawRow = (id: string): Row => ({
    id,
    x: random.pick(values),
    ...(random.chance(0.9) && { y: random.pick(values) }),
  });
  const drawTable = (name: string) => Array.from({ length: random.between(2, 5) }, (_, row) => drawRow(name + row));
  return { a: drawTable("a"), b: drawTable("b"), c: drawTable("c") };
}

/** Perhaps with an input twice, two columns of one term in an equality, or terms that nothing ties. */
export function drawBranch(termCount: number, random: Random): Branch {
  const filter = { canonical: "x <> 2", text: "x <> 2", passes: (row: Row) => row.x !== 2 };
  const drawTerm = (): Term => ({ input: random.pick(["a", "b", "c"]), ...(random.chance(0.3) && { filter }) });
  const terms = Array.from({ length: termCount }, drawTerm);
  const all = terms.flatMap((_, term) => ["x", "y"].map((column) => ({ term, column })));
  const free = sample(all, random.between(2, all.length), random);
  const equalities: Equality[] = [];
  while (free.length > 1)
    equalities.push({ columns: free.splice(0, random.between(2, 3)), asText: random.chance(0.5) });
  return { terms, equalities };
}

export function rowsOf({ terms }: Branch, term: number, tables: Tables, filtered = true): Row[] {
  const { input, filter } = terms[term]!;
  return tables[input]!.filter((row) => !filtered || !filter || filter.passes(row));
}

export function relationOf(branch: Branch, term: number, tables: Tables): Relation {
  return { terms: [term], tuples: rowsOf(branch, term, tables).map((row) => [row]) };
}

/** The reference for a join: tests every combination of rows. */
export function nestedLoops(branch: Branch, terms: readonly number[], tables: Tables, filtered = true): Tuple[] {
  let tuples: Tuple[] = [[]];
  for (const term of terms) {
    tuples = tuples.flatMap((tuple) => rowsOf(branch, term, tables, filtered).map((row) => [...tuple, row]));
  }
  const holds = (tuple: Tuple, { columns, asText }: Equality) => {
    const cells = columns
      .filter(({ term }) => terms.includes(term))
      .map(({ term, column }) => tuple[terms.indexOf(term)]![column] ?? null)
      .map((value) => (typeof value === "number" ? String(value) : value))
      .map((value) => (!asText && value === "01" ? "1" : value));
    return cells.length < 2 || cells.every((value) => typeof value !== "object" && value === cells[0]);
  };
  return tuples.filter((tuple) => branch.equalities.every((equality) => holds(tuple, equality)));
}

export function idsOf(tuples: readonly Tuple[]): string[] {
  return tuples.map((tuple) => tuple.map(({ id }) => id).join()).sort();
}
