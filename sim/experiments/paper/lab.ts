import type { RoundTrips } from "../../platform/planetlab.ts";
import { least } from "../support/least.ts";
import { report } from "../support/report.ts";
import { staticTrees } from "./rivals/static-tree.ts";
import type { Systems } from "./systems.ts";
import type { Outcome, Trial } from "./trial.ts";
import { periodSeconds, type Session } from "./workload.ts";
import { type World, worldOn } from "./world.ts";

/** Past 32 leaves a tree needs inner cells, each of which holds a parcel for a quarter of an epoch. */
const staticSizes = [4, 8, 16, 32];
/** An adaptive tree starts as one leaf, and has to grow. */
const warmSeconds = { static: periodSeconds, adaptive: 10 * periodSeconds };

export interface Setting {
  world: World;
  sessions: Session[];
}

export type Outcomes = Record<keyof Systems, Outcome>;

/** Runs trials one at a time, and totals the miscounts, takeovers and errors of all of them. */
export class Lab {
  readonly seed: number;
  readonly sites: RoundTrips;
  readonly faults = { missing: 0, repeated: 0, takeovers: 0, errors: 0 };
  readonly #systems: Systems;

  constructor(systems: Systems, sites: RoundTrips, seed: number) {
    this.seed = seed;
    this.sites = sites;
    this.#systems = systems;
  }

  world(hosts: number): World {
    return worldOn(this.sites, hosts, this.seed);
  }

  async run(system: keyof Systems, trial: Omit<Trial, "seed">): Promise<Outcome> {
    const outcome = await this.#systems[system]({ ...trial, seed: this.seed });
    for (const how of ["missing", "repeated"] as const) this.faults[how] += outcome.miscounted[how];
    this.faults.takeovers += outcome.takeovers;
    this.faults.errors += outcome.bugs.length;
    for (const bug of outcome.bugs) console.error(bug);
    return outcome;
  }

  runStatic(setting: Setting, leaves: number): Promise<Outcome> {
    const trees = staticTrees(setting.world, setting.sessions, leaves);
    return this.run("static", { ...setting, trees, warmSeconds: warmSeconds.static });
  }

  runAdaptive(system: "uncorrelated" | "whole", trial: Omit<Trial, "seed" | "warmSeconds">): Promise<Outcome> {
    return this.run(system, { ...trial, warmSeconds: warmSeconds.adaptive });
  }

  async compare(setting: Setting, staticLeaves: number, { weighed = false } = {}): Promise<Outcomes> {
    return {
      static: await this.runStatic(setting, staticLeaves),
      uncorrelated: await this.runAdaptive("uncorrelated", setting),
      whole: await this.runAdaptive("whole", { ...setting, weighed }),
    };
  }

  /**
   * Finds the size of static tree with the shortest wait for an acknowledgement. The delay to consumers would be a
   * noisy guide, since it depends on how the leaves' epochs happen to line up with the rendezvous's.
   */
  async tune(load: string, setting: Setting): Promise<number> {
    const { sources } = setting.sessions[0]!;
    const sizes = staticSizes.map((leaves) => Math.min(leaves, sources.length));
    const tried: { leaves: number; outcome: Outcome }[] = [];
    for (const leaves of sizes) tried.push({ leaves, outcome: await this.runStatic(setting, leaves) });
    report(
      `Static trees under ${load}`,
      ["leaves", "ms to acknowledge", "ms to consumers"],
      tried.map(({ leaves, outcome: { acknowledgementMs, delayMs } }) => ({
        cells: [leaves, acknowledgementMs.mean(), delayMs.mean()].map((figure) => figure.toFixed(0)),
      })),
    );
    return least(tried, ({ outcome }) => outcome.acknowledgementMs.mean()).leaves;
  }
}
