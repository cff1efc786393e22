/** Random joins to plan, as SQL over inputs with real rows. */
import type { Location } from "../../../core/cost-space/network-map.ts";
import type { CostSpace } from "../../../core/cost-space/space.ts";
import type { PlanningProblem } from "../../../core/planner/physical-plan.ts";
import { reuseRadiusMs } from "../../../core/planner/planner.ts";
import type { Host } from "../../../core/protocol/regions.ts";
import { compileDerived } from "../../../core/sql/compile.ts";
import type { Shape } from "../../../core/sql/plan/derived/plan.ts";
import type { Row } from "../../../core/sql/plan/plan.ts";
import type { Random } from "../../platform/random.ts";
import { unloaded } from "../placement/rivals.ts";
import { sample } from "../placement/survey.ts";

export type Inputs = PlanningProblem["inputs"];

/** Every input has a key `k`, columns `a` to `e` that refer to other inputs' keys, and a value `v` below 100. */
const references = ["a", "b", "c", "d", "e"];
const shape: Shape = {
  window: { lengthMs: 60_000, everyMs: 60_000 },
  columns: ["k", ...references, "v"].map((name) => ({ name, type: "number" })),
  keys: ["k"],
};

/** Nothing runs yet, and no host has any load. */
export function problemOf(sql: string, inputs: Inputs, consumer: Location, space: CostSpace): PlanningProblem {
  const plan = compileDerived(sql, new Map([...inputs.keys()].map((name) => [name, shape])));
  if (!plan.ok) throw new Error(`${plan.message} In: ${sql}`);
  return { plan: plan.value, inputs, consumer, running: [], radiusMs: reuseRadiusMs, space, policy: unloaded };
}

/** Inputs `q0`, `q1` and so on. Each has from a tenth to all of `keyCount` keys. */
export function drawInputs(count: number, keyCount: number, hosts: readonly Host[], random: Random): Inputs {
  const drawRows = (): Row[] => {
    const share = 0.1 + 0.9 * random.next();
    const keys = Array.from({ length: keyCount }, (_, key) => key).filter(() => random.chance(share));
    return keys.map((k) => ({
      k,
      ...Object.fromEntries(references.map((name) => [name, random.between(0, keyCount - 1)])),
      v: random.between(0, 99),
    }));
  };
  const names = Array.from({ length: count }, (_, index) => `q${index}`);
  return new Map(names.map((name) => [name, { id: name, host: random.pick(hosts), sample: drawRows() }]));
}

export const topologies = ["key", "chain", "star"] as const;
export type Topology = (typeof topologies)[number];

/**
 * In `key` all inputs join on one key, so any order works. In `chain` each refers to the next, and in `star` the first
 * to all.
 */
export function joinSql(names: readonly string[], topology: Topology, conditions: readonly string[] = []): string {
  const joins = names.slice(1).map((name, index) => {
    const other = { key: `${names[0]}.k`, chain: `${names[index]}.a`, star: `${names[0]}.${references[index]}` };
    return `JOIN ${name} ON ${name}.k = ${other[topology]}`;
  });
  const where = conditions.length > 0 ? ` WHERE ${conditions.join(" AND ")}` : "";
  const total = names.map((name) => `${name}.v`).join(" + ");
  return `SELECT ${names[0]}.k AS k, ${total} AS total FROM ${names[0]} ${joins.join(" ")}${where}`;
}

/** Draws a join of all the inputs, in any topology. A third of the inputs have a filter. */
export function drawJoin(inputs: Inputs, random: Random): string {
  const names = [...inputs.keys()];
  const filters = names.filter(() => random.chance(1 / 3)).map((name) => `${name}.v < ${random.between(10, 90)}`);
  return joinSql(names, random.pick(topologies), filters);
}

/** Draws a join of two to four inputs on their key. A fifth of them have one of two filters, so equal joins recur. */
export function drawOverlapping(inputs: Inputs, random: Random): string {
  const names = sample([...inputs.keys()], random.between(2, 4), random);
  const filters = names.filter(() => random.chance(1 / 5)).map((name) => `${name}.v < ${random.pick([25, 75])}`);
  return joinSql(names, "key", filters);
}
