import { expect, test } from "vitest";
import { termsIn } from "../../../core/planner/search/join-graph.ts";
import { Subplans } from "../../../core/planner/search/subplans.ts";
import { canonicalTermOrder, signatureOf } from "../../../core/planner/stage.ts";
import { drawInputs, problemOf } from "../../../sim/experiments/planner/workload.ts";
import { Random } from "../../../sim/platform/random.ts";
import { drawBranch, drawTables, idsOf, nestedLoops, regions } from "./support.ts";

test("parts with one signature have the same tuples", () => {
  const random = new Random(1);
  const worlds = [drawTables(random), drawTables(random), drawTables(random)];
  const known = new Map<string, string[][]>();
  let repeats = 0;
  for (let trial = 0; trial < 1000; trial++) {
    const [branch, filtered] = [drawBranch(3, random), random.chance(0.5)];
    for (const set of [3, 5, 6, 7]) {
      const terms = canonicalTermOrder(branch, termsIn(set), filtered, String);
      const signature = signatureOf(branch, { terms, filtered }, String);
      const tuples = worlds.map((tables) => idsOf(nestedLoops(branch, terms, tables, filtered)));
      if (known.has(signature)) {
        repeats++;
        expect(tuples).toEqual(known.get(signature));
      } else known.set(signature, tuples);
    }
  }
  expect(repeats).toBeGreaterThan(1000);
});

test("equal joins share a signature, however they are written", () => {
  const inputs = drawInputs(3, 10, ["weur"], new Random(1));
  const signature = (sql: string, set: number, filtered = true) =>
    new Subplans(problemOf(sql, inputs, "weur", regions), 0, filtered).signatureOf(set);
  const filtered = "SELECT q0.v FROM q0 JOIN q1 ON q0.k = q1.k WHERE q0.v > 5";
  const plain = signature("SELECT q0.v FROM q0 JOIN q1 USING (k)", 0b11);

  expect(signature("select y.a from q1 AS x join q0 AS y on y.k = x.k and (y.v>5)", 0b11)).toBe(
    signature(filtered, 0b11),
  );
  expect(signature("SELECT q2.v FROM q2 JOIN q1 ON q1.k = q2.k JOIN q0 ON q0.k = q2.k", 0b110)).toBe(plain);
  expect(signature(filtered, 0b11, false)).toBe(plain);
  expect(signature(filtered, 0b11)).not.toBe(plain);
  expect(signature("SELECT q0.v FROM q0 JOIN q1 ON q0.a = q1.k", 0b11)).not.toBe(plain);
});
