import { describe, expect, test } from "vitest";
import { cloudflareGeography } from "../../../core/cost-space/cloudflare-geography.ts";
import { origin } from "../../../core/cost-space/coordinates/vivaldi.ts";
import type { Location } from "../../../core/cost-space/network-map.ts";
import {
  type Circuit,
  costOf,
  loadPenaltyMs,
  type PlacementPolicy,
  place,
} from "../../../core/cost-space/placement/solver.ts";
import { CostSpace } from "../../../core/cost-space/space.ts";
import { type Host, regions } from "../../../core/protocol/regions.ts";
import { drawCircuit, oneOperator } from "../../../sim/experiments/placement/circuits.ts";
import { byBruteForce, unloaded } from "../../../sim/experiments/placement/rivals.ts";
import { networkMapOf } from "../../../sim/experiments/placement/survey.ts";
import { runTrials } from "../../../sim/experiments/placement/trials.ts";
import { meanOf } from "../../../sim/experiments/support/statistics.ts";
import { Random } from "../../../sim/platform/random.ts";
import { scatter, scatteredMap } from "./support.ts";

const space = CostSpace.of(cloudflareGeography.seed);

/** One free node, linked to each location at its rate. */
function star(rates: Record<Location, number>): Circuit<string> {
  return {
    pinned: new Map(Object.keys(rates).map((location) => [location, location])),
    free: ["hub"],
    links: Object.entries(rates).map(([from, rate]) => ({ from, to: "hub", rate })),
  };
}

function hubOf(
  rates: Record<Location, number>,
  policy: Partial<PlacementPolicy> = {},
  within = space,
): Host | undefined {
  return place(within, star(rates), { ...unloaded, ...policy }).hosts.get("hub");
}

describe("against brute force", () => {
  /** Three operators on the six regions, each host under some load. */
  function draw(seed: number) {
    const random = new Random(seed);
    const penalties = new Map<Host, number>(regions.map((region) => [region, 100 * random.next()]));
    const circuit = drawCircuit({ levels: 2, fanIn: 2, selectivity: 2 * random.next() }, regions, random);
    return { circuit, policy: { penaltyMs: (host: Host) => penalties.get(host)! } };
  }
  const ratio = (circuit: Circuit<string>, policy: PlacementPolicy) =>
    place(space, circuit, policy).cost / costOf(space, circuit, byBruteForce(space, circuit, policy), policy);

  test("a tree on the six regions is placed at the optimum", () => {
    for (let seed = 0; seed < 200; seed++) {
      const { circuit, policy } = draw(seed);
      expect(ratio(circuit, policy), `seed ${seed}`).toBeCloseTo(1, 6);
    }
  });

  test("a circuit with a cycle is placed close to it", () => {
    const ratios = Array.from({ length: 200 }, (_, seed) => {
      const { circuit, policy } = draw(seed);
      circuit.links.push({ from: "root.0", to: "root.1", rate: 5 });
      return ratio(circuit, policy);
    });
    expect(ratios.reduce((total, each) => total + each) / ratios.length).toBeLessThan(1.01);
  });

  test("so is an operator among 300 hosts", () => {
    expect(meanOf(runTrials(scatteredMap(300, 1), oneOperator, 100, 1), "measured")).toBeLessThan(1.01);
  });
});

test("a link costs its round trip and the penalties of its free ends", () => {
  const circuit = star({ wnam: 2 });
  circuit.free.push("spoke");
  circuit.links.push({ from: "hub", to: "spoke", rate: 3 });
  const hosts = new Map(Object.entries({ hub: "enam", spoke: "weur" }));
  expect(costOf(space, circuit, hosts, { penaltyMs: () => 10 })).toBe(2 * (64 + 10) + 3 * (78 + 20));
});

describe("load", () => {
  const loaded = (loads: Record<Host, number>, priority: "delay" | "load") => ({
    penaltyMs: (host: Host) => loadPenaltyMs(loads[host] ?? 0, priority),
  });

  test("only settles near-ties when delay comes first, until a host is nearly full", () => {
    expect(hubOf({ weur: 1.01, eeur: 1 }, loaded({ weur: 0.3 }, "delay"))).toBe("eeur");
    expect(hubOf({ weur: 1 }, loaded({ weur: 0.8 }, "delay"))).toBe("weur");
    expect(hubOf({ weur: 1 }, loaded({ weur: 0.9 }, "delay"))).toBe("eeur");
    expect(hubOf({ oc: 1 }, loaded({ oc: 1 }, "delay"))).toBe("apac");
  });

  test("outweighs an ocean when it comes first", () => {
    const loads = { wnam: 0.5, enam: 0.5, eeur: 0.5, apac: 0.5, oc: 0.5 };
    expect(hubOf({ oc: 1 }, loaded(loads, "load"))).toBe("weur");
  });

  test.each(["delay", "load"] as const)("always costs more when there is more of it (%s)", (priority) => {
    const penalties = [0, 0.1, 0.8, 0.81, 1, 2, 100].map((load) => loadPenaltyMs(load, priority));
    expect(penalties[0]).toBe(0);
    expect(penalties.slice(1).every((ms, at) => ms > penalties[at]!)).toBe(true);
  });

  test("moves two nodes together that a busy link would hold in place one by one", () => {
    const circuit = star({ oc: 1 });
    circuit.free.push("twin");
    circuit.links.push({ from: "hub", to: "twin", rate: 1000 });
    const { hosts } = place(space, circuit, { penaltyMs: (host) => (host === "oc" ? 1 : 0), also: ["oc"] });
    expect([...hosts.values()]).toEqual(["apac", "apac"]);
  });
});

describe("the policy", () => {
  test("breaks ties by the order of `also`, then by endpoint", () => {
    expect(hubOf({ weur: 1, eeur: 1 }, { also: ["oc", "eeur", "weur"] })).toBe("eeur");
    expect(hubOf({ weur: 1, eeur: 1 })).toBe("weur");
  });

  test("avoids hosts, unless that leaves none", () => {
    expect(hubOf({ weur: 1 }, { avoid: (host) => host === "weur", also: ["weur"] })).toBe("eeur");
    expect(hubOf({ weur: 1 }, { avoid: () => true })).toBe("weur");
    expect(hubOf({ 0: 1 }, { avoid: (host) => host !== "7" }, CostSpace.of(networkMapOf(scatter(300, 1))))).toBe("7");
  });
});

describe("a degenerate circuit", () => {
  test("without traffic stays where it is, or goes to its endpoints", () => {
    expect(hubOf({ oc: 0 }, { also: ["enam"] })).toBe("enam");
    expect(hubOf({ oc: 0 })).toBe("oc");
    expect(hubOf({ sam: 0 })).toBe("enam");
  });

  test("without links goes where the load is least", () => {
    expect(hubOf({}, { penaltyMs: (host) => (host === "apac" ? 0 : 1) })).toBe("apac");
  });

  test("without free nodes is only priced", () => {
    const circuit = { ...star({ weur: 0, eeur: 0 }), free: [], links: [{ from: "weur", to: "eeur", rate: 2 }] };
    expect(place(space, circuit, unloaded)).toEqual({ hosts: new Map(), cost: 36 });
  });

  test("is not drawn to an unknown location", () => {
    expect(hubOf({ moon: 100, oc: 1 })).toBe("oc");
  });

  test("is placed on a single host, or among coordinates that coincide", () => {
    expect(hubOf({ moon: 1 }, {}, CostSpace.of(networkMapOf([origin])))).toBe("0");
    expect(hubOf({ 50: 1, 70: 2 }, {}, CostSpace.of(networkMapOf(new Array(100).fill(origin))))).toBe("70");
  });
});
