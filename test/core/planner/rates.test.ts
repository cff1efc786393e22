import { expect, test } from "vitest";
import { JoinSizes } from "../../../core/planner/estimate/join-sizes.ts";
import { sampleTerm } from "../../../core/planner/estimate/sample.ts";
import { planQuery } from "../../../core/planner/planner.ts";
import { JoinGraph, termsIn } from "../../../core/planner/search/join-graph.ts";
import { Subplans } from "../../../core/planner/search/subplans.ts";
import type { Row } from "../../../core/sql/plan/plan.ts";
import { Truth } from "../../../sim/experiments/planner/truth.ts";
import { drawInputs, joinSql, problemOf, topologies } from "../../../sim/experiments/planner/workload.ts";
import { Random } from "../../../sim/platform/random.ts";
import { drawBranch, drawTables, nestedLoops, regions } from "./support.ts";

function over(sql: string, ...samples: (Row[] | null)[]) {
  const inputs = new Map(samples.map((sample, index) => [`q${index}`, { id: `q${index}`, host: "weur", sample }]));
  return problemOf(sql, inputs, "enam", regions);
}

const rows = (count: number) => Array.from({ length: count }, (_, k) => ({ k, a: k % 4, v: k % 100 }));

function expectWithin(factor: number, estimate: number, truth: number): void {
  expect(estimate).toBeGreaterThan(truth / factor);
  expect(estimate).toBeLessThan(truth * factor);
}

test("small samples give the sizes of nested loops", () => {
  for (let seed = 1; seed <= 300; seed++) {
    const random = new Random(seed);
    const [branch, tables] = [drawBranch(4, random), drawTables(random)];
    const graph = new JoinGraph(branch);
    const how = { filtered: true, rowsMax: 100 };
    const sizes = new JoinSizes(
      branch,
      graph,
      branch.terms.map(({ input }, term) => sampleTerm(branch, term, tables[input]!, how)),
    );
    for (const [set, splits] of graph.splits) {
      if (splits.length === 0) continue;
      expect(sizes.of(set).count, `seed ${seed}`).toBe(nestedLoops(branch, termsIn(set), tables).length);
    }
  }
});

test.each(topologies)("large samples give rates near the real ones, joined as a %s", (topology) => {
  const inputs = drawInputs(4, 20_000, ["weur"], new Random(3));
  const problem = problemOf(joinSql([...inputs.keys()], topology, ["q1.v < 50"]), inputs, "weur", regions);
  const [parts, truth] = [new Subplans(problem, 0, true), new Truth(problem)];
  for (const set of parts.graph.splits.keys()) expectWithin(2, parts.rateOf(set), truth.rateOf(set));
});

test("a join that blows up is sized from a few rows", () => {
  const problem = over(
    "SELECT q0.k FROM q0 JOIN q1 ON q0.a = q1.a JOIN q2 ON q1.a = q2.a",
    ...Array(3).fill(rows(100_000)),
  );
  expectWithin(1.2, new Subplans(problem, 0, true).sizes.of(0b111).count, 1e15 / 16);
});

test("sorted inputs with the same keys keep their size through six joins", () => {
  const problem = over(joinSql(["q0", "q1", "q2", "q3", "q4", "q5"], "key"), ...Array(6).fill(rows(100_000)));
  expectWithin(3, new Subplans(problem, 0, true).sizes.of(0b111111).count, 100_000);
});

test.each([
  "SELECT k, v FROM q0",
  "SELECT a, SUM(v) AS total FROM q0 GROUP BY a",
  "SELECT k, v FROM q0 ORDER BY v LIMIT 10",
])("the rate of the results of %s is near the real one", (sql) => {
  const problem = over(sql, rows(30_000));
  expectWithin(1.5, planQuery(problem).rate, new Truth(problem).resultRate);
});

test("no rate is zero, and only a missing sample makes one a guess", () => {
  const sql = joinSql(["q0", "q1"], "key", ["q0.v < 0"]);
  for (const sample of [null, [], rows(10), rows(5000)]) {
    const { stages, rate, measured } = planQuery(over(sql, sample, rows(10)));
    for (const each of [rate, stages[0]!.rate, ...stages[0]!.join!.sides.map((side) => side.rate)]) {
      expect(each).toBeGreaterThan(0);
      expect(each).toBeLessThan(Infinity);
    }
    expect(measured).toBe(sample !== null);
  }
});
