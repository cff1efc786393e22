import { expect, test } from "vitest";
import { hashJoin, type Relation } from "../../../core/planner/execute/hash-join.ts";
import { JoinGraph, termsIn } from "../../../core/planner/search/join-graph.ts";
import type { Branch } from "../../../core/sql/plan/derived/plan.ts";
import { sample } from "../../../sim/experiments/placement/survey.ts";
import { treesOf } from "../../../sim/experiments/planner/rivals.ts";
import { Random } from "../../../sim/platform/random.ts";
import { drawBranch, drawTables, idsOf, nestedLoops, relationOf, type Tables } from "./support.ts";

function joinTwo(columns: [number, string][], asText: boolean, tables: Tables, tuplesMax = Infinity) {
  const branch: Branch = {
    terms: [{ input: "a" }, { input: "b" }],
    equalities: [{ columns: columns.map(([term, column]) => ({ term, column })), asText }],
  };
  const { tuples, truncated } = hashJoin(
    branch,
    [relationOf(branch, 0, tables), relationOf(branch, 1, tables)],
    [0, 1],
    tuplesMax,
  );
  return { ids: idsOf(tuples), truncated };
}

const onX: [number, string][] = [
  [0, "x"],
  [1, "x"],
];

test("NULLs, lists and missing columns join nothing", () => {
  const rows: Tables[string] = [{ id: "null", x: null }, { id: "list", x: [1] }, { id: "none" }, { id: "one", x: 1 }];
  expect(joinTwo(onX, false, { a: rows, b: rows }).ids).toEqual(["one,one"]);
});

test("a number meets any text that spells it, and a source only its own spelling", () => {
  const tables = {
    a: [{ id: "number", x: 7 }],
    b: [
      { id: "text", x: "7" },
      { id: "padded", x: "07" },
    ],
  };
  expect(joinTwo(onX, false, tables).ids).toEqual(["number,padded", "number,text"]);
  expect(joinTwo(onX, true, tables).ids).toEqual(["number,text"]);
});

test("two columns of one term must both match", () => {
  const tables = {
    a: [
      { id: "both", x: 1, y: 1 },
      { id: "one", x: 1, y: 2 },
    ],
    b: [{ id: "b", x: 1 }],
  };
  expect(joinTwo([...onX, [0, "y"]], false, tables).ids).toEqual(["both,b"]);
});

test("a join is truncated only if a tuple is left out", () => {
  const rows = [
    { id: "p", x: 1 },
    { id: "q", x: 1 },
  ];
  expect(joinTwo(onX, false, { a: rows, b: rows }, 4)).toEqual({ ids: ["p,p", "p,q", "q,p", "q,q"], truncated: false });
  expect(joinTwo(onX, false, { a: rows, b: rows }, 3)).toEqual({ ids: ["p,p", "p,q", "q,p"], truncated: true });
});

test("every listed order gives the tuples of nested loops", () => {
  let withTuples = 0;
  for (let seed = 1; seed <= 400; seed++) {
    const random = new Random(seed);
    const [branch, tables] = [drawBranch(random.between(2, 5), random), drawTables(random)];
    const graph = new JoinGraph(branch);
    const trees = treesOf(graph.all, (set) => graph.splits.get(set)!);
    expect(trees.length, `seed ${seed}`).toBeGreaterThan(0);
    const order = sample(termsIn(graph.all), 6, random);
    const expected = idsOf(nestedLoops(branch, order, tables));
    if (expected.length > 0) withTuples++;
    for (const tree of trees) {
      const run = (set: number): Relation => {
        const sides = tree.get(set);
        if (!sides) return relationOf(branch, termsIn(set)[0]!, tables);
        const terms = set === graph.all ? order : sample(termsIn(set), 6, random);
        return { terms, tuples: hashJoin(branch, [run(sides[0]), run(sides[1])], terms, Infinity).tuples };
      };
      expect(idsOf(run(graph.all).tuples), `seed ${seed}`).toEqual(expected);
    }
  }
  expect(withTuples).toBeGreaterThan(150);
});

test.each([
  ["six terms on one key", 6, [[0, 1, 2, 3, 4, 5]], 945],
  [
    "a chain of four",
    4,
    [
      [0, 1],
      [1, 2],
      [2, 3],
    ],
    5,
  ],
  [
    "a star of four",
    4,
    [
      [0, 1],
      [0, 2],
      [0, 3],
    ],
    6,
  ],
  [
    "two pairs that nothing ties",
    4,
    [
      [0, 1],
      [2, 3],
    ],
    1,
  ],
  ["three terms that nothing ties", 3, [], 3],
])("the orders of %s are those without a needless cross product", (_, termCount, ties: number[][], count) => {
  const graph = new JoinGraph({
    terms: Array.from({ length: termCount }, () => ({ input: "a" })),
    equalities: ties.map((terms, tie) => ({
      asText: false,
      columns: terms.map((term) => ({ term, column: `c${tie}` })),
    })),
  });
  expect(treesOf(graph.all, (set) => graph.splits.get(set)!)).toHaveLength(count);
});
