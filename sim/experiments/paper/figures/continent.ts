/** Figures 14 and 15: fifty PlanetLab hosts, no farther apart than a continent is wide. */
import { Random } from "../../../platform/random.ts";
import { sample } from "../../placement/survey.ts";
import { report } from "../../support/report.ts";
import { mean, sum } from "../../support/statistics.ts";
import type { Lab } from "../lab.ts";
import type { Handover } from "../measure/meters.ts";
import { cellCapacity } from "../queues.ts";
import { delayStepMs } from "../trial.ts";
import { sessionOf } from "../workload.ts";
import { continentOf, type World, worldOn } from "../world.ts";
import { labelled, savePlot } from "./display.ts";
import { heavyLoad } from "./steady.ts";

const hosts = 50;
const radiusMs = 60;
const percentiles = [1, ...Array.from({ length: 19 }, (_, step) => 5 * (step + 1)), 99];

export async function onOneContinent(lab: Lab): Promise<void> {
  const world = worldOn(continentOf(lab.sites, radiusMs), hosts, lab.seed);
  await distribution(lab, world);
  await handovers(lab, world);
}

/** In each of two sessions, half the hosts send and the other half subscribe. */
async function distribution(lab: Lab, world: World): Promise<void> {
  const random = new Random(lab.seed);
  const pattern = heavyLoad();
  const sessions = ["first", "second"].map((name) => {
    const senders = sample(world.hosts, hosts / 2, random);
    const consumers = world.hosts.filter((host) => !senders.includes(host));
    return sessionOf(world, name, senders, consumers, (source) => pattern(random, source));
  });
  const setting = { world, sessions };
  const runs = labelled(await lab.compare(setting, await lab.tune(`the heavy load on ${hosts} hosts`, setting)));
  const title = `Figure 14: the distribution of delays on ${hosts} hosts`;
  const printed = [10, 50, 90, 99];
  report(
    `${title}, in ms`,
    ["percentile", ...printed.map(String)],
    runs.map(([label, { delays }]) => ({ cells: [label, ...printed.map((at) => `${percentileOf(delays, at)}`)] })),
  );
  const lines = runs.map(([label, { delays }]) => ({
    label,
    points: percentiles.map((y) => ({ x: percentileOf(delays, y), y })),
  }));
  savePlot("distribution", title, [
    { title: "Readings that have arrived, %", xLabel: "delay to consumers, ms", lines },
  ]);
}

function percentileOf(delays: number[], percentile: number): number {
  let left = (sum(delays) * percentile) / 100;
  let step = 0;
  while (left > 0) left -= delays[step++] ?? 0;
  return step * delayStepMs;
}

/** Each stream starts on a random host, so its leaf moves to its sources. They then triple their rate, so it splits. */
async function handovers(lab: Lab, world: World): Promise<void> {
  const random = new Random(lab.seed);
  const loads = [0.5, 1.5].flatMap((load) => Array<number>(48).fill(load));
  const made: (Handover & { sources: number })[] = [];
  const counts = [2, 4, 6, 8];
  for (const sources of counts) {
    const arrivals = loads.map((load) => Math.round((load * cellCapacity) / sources));
    const sessions = Array.from({ length: 8 }, (_, index) => {
      const [there, home] = sample(world.hosts, 2, random) as [string, string];
      return { ...sessionOf(world, `session${index}`, Array(sources).fill(there), [home], () => arrivals), home };
    });
    const outcome = await lab.run("whole", { world, sessions, warmSeconds: 0 });
    made.push(...outcome.handovers.map((handover) => ({ ...handover, sources })));
  }

  const lines = (["split", "migrate"] as const).map((label) => ({
    label,
    points: counts.map((x) => {
      const times = made.filter(({ type, sources }) => type === label && sources === x).map(({ ms }) => ms);
      const y = mean(times);
      return { x, y, spread: Math.sqrt(mean(times.map((ms) => (ms - y) ** 2))), count: times.length };
    }),
  }));
  const title = `Figure 15: the time that a leaf takes to split or move on ${hosts} hosts`;
  report(
    title,
    ["", "handovers", "mean ms", "deviation"],
    lines.flatMap(({ label, points }) =>
      points.map(({ x, y, spread, count }) => ({
        cells: [`${label}, ${x} sources`, ...[count, y, spread].map((figure) => figure.toFixed(0))],
      })),
    ),
  );
  savePlot("handovers", title, [{ title: "Handover, ms", xLabel: "sources of the leaf", lines }]);
}
