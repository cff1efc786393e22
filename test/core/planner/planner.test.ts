import { describe, expect, test } from "vitest";
import { type Circuit, costOf, type PlacementPolicy, place } from "../../../core/cost-space/placement/solver.ts";
import type { PhysicalPlan, PlanningProblem } from "../../../core/planner/physical-plan.ts";
import { planQuery } from "../../../core/planner/planner.ts";
import { circuitOf } from "../../../core/planner/search/layout.ts";
import { Subplans } from "../../../core/planner/search/subplans.ts";
import { canonicalTermOrder, type Stage, signatureOf } from "../../../core/planner/stage.ts";
import { hosts, regions as locations } from "../../../core/protocol/regions.ts";
import { byBruteForce } from "../../../sim/experiments/placement/rivals.ts";
import { joinsMade } from "../../../sim/experiments/planner/overlap.ts";
import { type Tree, treesOf } from "../../../sim/experiments/planner/rivals.ts";
import { drawInputs, drawJoin, joinSql, problemOf } from "../../../sim/experiments/planner/workload.ts";
import { Random } from "../../../sim/platform/random.ts";
import { regions } from "./support.ts";

/** Inputs `q0`, `q1` and so on, each with its host and its number of rows. */
function over(sql: string, consumer: string, ...inputs: [string, number][]): PlanningProblem {
  const named = inputs.map(([host, count], index) => {
    const sample = Array.from({ length: count }, (_, k) => ({ k, a: k % 2, v: k % 100 }));
    return [`q${index}`, { id: `q${index}`, host, sample }] as const;
  });
  return problemOf(sql, new Map(named), consumer, regions);
}

function stagesIn(stages: readonly Stage[]): Stage[] {
  return stages.flatMap((stage) => [stage, ...stagesIn(stage.join?.sides ?? [])]);
}

/** Checks the invariants of a plan that operators rely on. */
function expectSound(problem: PlanningProblem, physical: PhysicalPlan): void {
  const { branches } = problem.plan;
  expect(JSON.parse(JSON.stringify(physical))).toStrictEqual(physical);
  expect(physical.stages.map(({ branch, terms }) => [branch, terms.length])).toEqual(
    branches.map(({ terms }, index) => [index, terms.length]),
  );
  for (const { join, ...part } of stagesIn(physical.stages)) {
    expect(part.terms).toEqual(canonicalTermOrder(branches[part.branch]!, part.terms, part.filtered, String));
    expect(join === undefined).toBe(part.terms.length === 1);
    if (!join) continue;
    expect(join.signature).toBe(signatureOf(branches[part.branch]!, part, String));
    expect(join.sides.flatMap(({ terms }) => terms).sort()).toEqual(part.terms.toSorted());
    expect(join.sides.map(({ filtered }) => filtered)).toEqual([part.filtered, part.filtered]);
  }
  const circuit = circuitOf(problem, physical);
  const placement = new Map(
    circuit.free.map((node) => [node, typeof node === "string" ? physical.host : node.join!.host]),
  );
  expect(costOf(regions, circuit, placement, problem.policy)).toBeCloseTo(physical.cost, 4);
  const plans = [physical, ...physical.losers];
  expect(new Set(plans.map(({ description }) => description)).size).toBe(plans.length);
  for (const [index, { cost }] of physical.losers.entries()) expect(cost + 1e-4).toBeGreaterThan(plans[index]!.cost);
}

/** The cost of each combination of orders, cheapest first. */
function everyOrder(
  problem: PlanningProblem,
  rate: number,
  hostsFor: (circuit: Circuit<string>) => Map<string, string>,
): number[] {
  const branches = problem.plan.branches.map((_, index) => new Subplans(problem, index, true));
  let plans: Tree[][] = [[]];
  for (const { graph } of branches) {
    const trees = treesOf(graph.all, (set) => graph.splits.get(set)!);
    plans = plans.flatMap((plan) => trees.map((tree) => [...plan, tree]));
  }
  const costs = plans.map((trees) => {
    const circuit: Circuit<string> = {
      pinned: new Map([["consumer", problem.consumer]]),
      free: problem.pinned ? [] : ["query"],
      links: [{ from: "query", to: "consumer", rate }],
    };
    if (problem.pinned) circuit.pinned.set("query", problem.pinned);
    const add = (parts: Subplans, set: number, to: string): void => {
      const [from, sides] = [`${parts.index}.${set}`, trees[parts.index]!.get(set)];
      circuit.links.push({ from, to, rate: parts.rateOf(set) });
      if (sides) circuit.free.push(from);
      else circuit.pinned.set(from, parts.hostOf(Math.log2(set)));
      for (const side of sides ?? []) add(parts, side, from);
    };
    for (const parts of branches) add(parts, parts.graph.all, "query");
    return costOf(regions, circuit, hostsFor(circuit), problem.policy);
  });
  return costs.sort((left, right) => left - right);
}

describe("on the six regions", () => {
  test.each(["a join", "a union"])("%s gets the plan that brute force finds, with load and pins", (kind) => {
    for (let seed = 1; seed <= 25; seed++) {
      const random = new Random(seed);
      const inputs = drawInputs(4, 200, hosts, random);
      const some = (from: number, to: number) => drawJoin(new Map([...inputs].slice(from, to)), random);
      const sql = kind === "a join" ? some(0, 4) : `${some(0, 3)} UNION ALL ${some(2, 4)}`;
      const loads = new Map<string, number>(hosts.map((host) => [host, random.pick([0, 0, 3, 80])]));
      const policy: PlacementPolicy = { penaltyMs: (host) => loads.get(host)! };
      const pinned = random.chance(0.3) ? random.pick(hosts) : undefined;
      const problem = { ...problemOf(sql, inputs, random.pick(locations), regions), policy, pinned };
      const physical = planQuery(problem);
      expectSound(problem, physical);
      const found = [physical, ...physical.losers].map(({ cost }) => expect.closeTo(cost, 4));
      const costs = everyOrder(problem, physical.rate, (circuit) => byBruteForce(regions, circuit, policy));
      expect(costs.slice(0, 6), `seed ${seed}`).toEqual(found);
    }
  });

  test("pruning loses none of the six best orders of five inputs", () => {
    for (let seed = 1; seed <= 10; seed++) {
      const random = new Random(seed);
      const inputs = drawInputs(5, 200, hosts, random);
      const problem = problemOf(joinSql([...inputs.keys()], "key"), inputs, random.pick(locations), regions);
      const { cost, losers, rate, considered } = planQuery(problem);
      expect(considered).toBeLessThan(105);
      const found = [{ cost }, ...losers].map((each) => expect.closeTo(each.cost, 4));
      expect(everyOrder(problem, rate, (circuit) => place(regions, circuit, problem.policy).hosts).slice(0, 6)).toEqual(
        found,
      );
    }
  });

  test("the order follows the network, and a filter goes before the link", () => {
    const sql = joinSql(["q0", "q1", "q2"], "key", ["q0.v\n< 5"]);
    expect(planQuery(over(sql, "oc", ["weur", 900], ["oc", 900], ["weur", 900])).description).toMatch(
      /^\(\(q0\[.*v < 5\] ⋈ q2\)@weur ⋈ q1\)@oc → oc$/,
    );
    expect(planQuery(over(sql, "oc", ["weur", 900], ["weur", 900], ["oc", 900])).description).toMatch(
      /^\(\(q0\[.*v < 5\] ⋈ q1\)@weur ⋈ q2\)@oc → oc$/,
    );
  });

  test("in one region, where every plan is free, the least traffic wins", () => {
    const problem = over(
      joinSql(["q0", "q1", "q2", "q3"], "key"),
      "weur",
      ["weur", 900],
      ["weur", 300],
      ["weur", 800],
      ["weur", 9],
    );
    const { cost, stages } = planQuery(problem);
    expect(cost).toBe(0);
    for (const { terms, join } of stagesIn(stages)) if (join) expect(terms).toContain(3);
  });

  test("a query of one input has no join, and goes to its input if it thins that out", () => {
    const problem = over("SELECT SUM(v) AS total FROM q0", "sam", ["apac", 500]);
    expect(planQuery(problem)).toMatchObject({ description: "q0 → apac", considered: 1, losers: [] });
    expect(planQuery({ ...problem, pinned: "oc" }).host).toBe("oc");
  });

  test("an avoided host gets no new operator, and keeps a pinned one", () => {
    const policy = { penaltyMs: () => 0, avoid: (host: string) => host === "weur" };
    const problem = { ...over(joinSql(["q0", "q1"], "key"), "weur", ["weur", 50], ["weur", 50]), policy };
    expect(planQuery(problem).description).toBe("(q0 ⋈ q1)@eeur → eeur");
    expect(planQuery({ ...problem, pinned: "weur" }).description).toBe("(q0 ⋈ q1)@eeur → weur");
  });

  test("a union of sixteen six-way joins is planned, and planned again with its own joins running", () => {
    const inputs = drawInputs(6, 100, hosts, new Random(1));
    const random = new Random(2);
    const problem = problemOf(
      Array.from({ length: 16 }, () => drawJoin(inputs, random)).join(" UNION ALL "),
      inputs,
      "me",
      regions,
    );
    const first = planQuery(problem);
    expectSound(problem, first);
    const again = { ...problem, running: joinsMade(first.stages, "first") };
    const second = planQuery(again);
    expectSound(again, second);
    expect(joinsMade(second.stages, "second")).toEqual([]);
  });
});

describe("sharing", () => {
  const pair = joinSql(["q0", "q1"], "key");
  /** With the unfiltered join of `q0` and `q1` running on each of `at`. */
  const beside = (problem: PlanningProblem, ...at: string[]): PlanningProblem => {
    const signature = new Subplans(problem, 0, false).signatureOf(0b11);
    return { ...problem, running: at.map((host) => ({ signature, host, operator: `join-${host}` })) };
  };

  test("an equal join is shared within the radius, and not beyond", () => {
    const far = beside(over(pair, "oc", ["weur", 10], ["apac", 900]), "oc");
    const alone = planQuery({ ...far, running: [] });
    expect(alone.stages[0]!.join!.host).toBe("apac");

    const shared = planQuery({ ...far, radiusMs: 95 });
    expectSound(far, shared);
    expect(shared).toMatchObject({ description: "shared(q0 ⋈ q1)@oc → oc", cost: 0 });
    expect(shared.stages[0]!.join).toEqual({ ...alone.stages[0]!.join, shared: { operator: "join-oc", host: "oc" } });
    expect(planQuery({ ...far, radiusMs: 94 })).toEqual(alone);
  });

  test("the nearest of several is taken, and none that costs more than a new one or is avoided", () => {
    const problem = over(pair, "weur", ["enam", 100], ["enam", 100]);
    expect(planQuery(beside(problem, "oc", "eeur", "enam")).stages[0]!.join!.shared?.host).toBe("eeur");
    expect(planQuery(beside(problem, "oc")).stages[0]!.join!.shared).toBeUndefined();
    const policy = { penaltyMs: () => 0, avoid: (host: string) => host === "eeur" };
    expect(planQuery({ ...beside(problem, "eeur"), policy }).stages[0]!.join!.shared).toBeUndefined();
  });

  test("in one region a join is shared even though the best new plan would not make it", () => {
    const problem = over(joinSql(["q0", "q1", "q2"], "key"), "weur", ["weur", 100], ["weur", 100], ["weur", 90]);
    expect(planQuery(problem).description).not.toContain("(q0 ⋈ q1)");
    expect(planQuery({ ...beside(problem, "weur"), radiusMs: 0 }).description).toBe(
      "(shared(q0 ⋈ q1)@weur ⋈ q2)@weur → weur",
    );
  });

  test("a filter is left to the top so as to share an unfiltered join", () => {
    const problem = beside(over(`${pair} WHERE q0.v < 50`, "weur", ["weur", 200], ["apac", 200]), "weur");
    const physical = planQuery(problem);
    expectSound(problem, physical);
    expect(physical.stages[0]).toMatchObject({ filtered: false, join: { shared: { operator: "join-weur" } } });
    expect(physical.description).toMatch(/^shared\(q0 ⋈ q1\)@weur\[.*v < 50\] → weur$/);
  });

  test("an unfiltered join that would be cut short is not shared, though it is free", () => {
    const sql = "SELECT COUNT(*) AS n FROM q0 JOIN q1 ON q0.a = q1.a WHERE q0.v < 2";
    const sharedWith = (rows: number) =>
      planQuery(beside(over(sql, "weur", ["weur", rows], ["apac", rows]), "weur")).stages[0]!.join!.shared;
    expect(sharedWith(400)).toBeDefined();
    expect(sharedWith(500)).toBeUndefined();
  });
});
