/** Figures 10 to 12 and Table I: a steady heavy load, with one thing varied at a time. */

import type { Lab, Outcomes, Setting } from "../lab.ts";
import { alternating, type Pattern, periodSeconds, sessionsOn } from "../workload.ts";
import { labelled, measures, printMeans, printOverhead, savePlot } from "./display.ts";

const meanKbps = 75;
/** The paper's heavy load, of 100 and 50 kbps, has a burstiness of a third. */
const usual = { hosts: 200, sessions: 2, sources: 50, burstiness: 1 / 3 };

export function heavyLoad(burstiness = usual.burstiness): Pattern {
  const [highKbps, lowKbps] = [(1 + burstiness) * meanKbps, (1 - burstiness) * meanKbps];
  return alternating([{ seconds: 4 * periodSeconds, highKbps, lowKbps }]);
}

/** Every source has the same mean rate in all three figures, so one size serves their static trees. */
export async function steadyLoads(lab: Lab): Promise<void> {
  const settingOf = (change: Partial<typeof usual>): Setting => {
    const { hosts, burstiness, ...shape } = { ...usual, ...change };
    const world = lab.world(hosts);
    return { world, sessions: sessionsOn(world, { ...shape, seed: lab.seed }, heavyLoad(burstiness)) };
  };
  const leaves = await lab.tune("the heavy load", settingOf({}));
  const vary = async (what: keyof typeof usual, values: number[], figure: number, fixed = {}) => {
    const points: Point[] = [];
    for (const x of values) {
      const setting = settingOf({ ...fixed, [what]: x });
      points.push({ x, ...setting, outcomes: await lab.compare(setting, leaves, { weighed: what === "hosts" }) });
    }
    show(what, `Figure ${figure}: against ${what}`, points);
    return points;
  };

  await vary("sessions", [1, 3, 6], 10);
  const sizes = await vary("hosts", [200, 600, 1000], 11, { sources: 40 });
  printOverhead(
    "Table I",
    sizes.map(({ x, sessions, outcomes }) => ({ name: `${x} hosts`, outcome: outcomes.whole, sessions })),
  );
  await vary("burstiness", [0, 0.5, 1], 12);
}

interface Point extends Setting {
  x: number;
  outcomes: Outcomes;
}

function show(what: string, title: string, points: Point[]): void {
  const runs = points.flatMap(({ x, outcomes }) =>
    labelled(outcomes).map(([label, outcome]) => ({ x, label, outcome })),
  );
  printMeans(
    title,
    runs.map(({ x, label, outcome }) => ({ name: `${x}: ${label}`, outcome })),
  );
  const panels = [measures.delay, measures.acknowledgement, measures.leaves].map((measure) => ({
    title: measure.title,
    xLabel: what,
    lines: [...new Set(runs.map(({ label }) => label))].map((label) => ({
      label,
      points: runs.filter((run) => run.label === label).map(({ x, outcome }) => ({ x, y: measure.of(outcome).mean() })),
    })),
  }));
  savePlot(what, title, panels);
}
