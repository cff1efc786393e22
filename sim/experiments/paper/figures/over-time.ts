/** Figures 6 to 9: one run of each system, followed through a load that changes. */

import { mean } from "../../support/statistics.ts";
import { loadIntelLab } from "../intel-lab.ts";
import type { Lab } from "../lab.ts";
import { cellCapacity } from "../queues.ts";
import { alternating, type Phase, periodSeconds, rateOf, sessionsOn } from "../workload.ts";
import { type Labelled, labelled, measures, printMeans, printOverhead, savePlot } from "./display.ts";

const hosts = 200;
const phaseSeconds = 1000;
const phases: Record<string, Phase> = {
  light: { seconds: phaseSeconds, highKbps: 20, lowKbps: 5 },
  heavy: { seconds: phaseSeconds, highKbps: 100, lowKbps: 50 },
  medium: { seconds: phaseSeconds, highKbps: 30, lowKbps: 15 },
};
/** This scales the trace to about the load of the light phase. */
const readingsPerRow = 100;

export async function threePhases(lab: Lab): Promise<void> {
  const world = lab.world(hosts);
  const under = (phases: Phase[]) => ({
    world,
    sessions: sessionsOn(world, { sessions: 2, sources: 50, seed: lab.seed }, alternating(phases)),
  });
  const all = Object.values(phases);
  const meanOf = (rate: "highKbps" | "lowKbps") => mean(all.map((phase) => phase[rate]));
  const meanLoad = under([{ seconds: 3 * periodSeconds, highKbps: meanOf("highKbps"), lowKbps: meanOf("lowKbps") }]);
  const setting = under(all);
  const outcomes = await lab.compare(setting, await lab.tune("the mean load", meanLoad), { weighed: true });
  const justEnough = Math.ceil(rateOf(setting.sessions[0]!.sources) / cellCapacity);
  const runs: Labelled[] = [
    ...labelled(outcomes),
    ["static, sized for the mean", await lab.runStatic(setting, justEnough)],
  ];

  const title = "Figures 6 and 7: three phases of load";
  printMeans(title, [
    ...Object.keys(phases).flatMap((phase, index) =>
      runs.map(([label, outcome]) => ({
        name: `${phase}: ${label}`,
        outcome,
        span: [index * phaseSeconds, (index + 1) * phaseSeconds] as [number, number],
      })),
    ),
    ...runs.map(([label, outcome]) => ({ name: `all: ${label}`, outcome })),
  ]);
  printOverhead("Table I", [{ name: "three phases", outcome: outcomes.whole, sessions: setting.sessions }]);
  saveTimeSeries("phases", title, runs, 50);
}

export async function realTrace(lab: Lab): Promise<void> {
  const world = lab.world(hosts);
  const motes = loadIntelLab();
  const shape = { sessions: 2, sources: motes.length, seed: lab.seed };
  const sessions = sessionsOn(world, shape, (_, source) => motes[source]!.map((rows) => rows * readingsPerRow));
  const setting = { world, sessions };
  const runs: Labelled[] = [
    ...labelled(await lab.compare(setting, await lab.tune("the trace", setting))),
    [
      "whole, cellCapacity ÷ 8",
      await lab.runAdaptive("whole", { ...setting, cellCapacity: Math.floor(cellCapacity / 8) }),
    ],
  ];
  const title = "Figures 8 and 9: the arrival times of the Intel Lab trace";
  printMeans(
    title,
    runs.map(([name, outcome]) => ({ name, outcome })),
  );
  saveTimeSeries("trace", title, runs, 30);
}

function saveTimeSeries(name: string, title: string, runs: Labelled[], stepSeconds: number): void {
  const panels = Object.values(measures).map((measure) => ({
    title: measure.title,
    xLabel: "seconds",
    logarithmic: measure === measures.delay || measure === measures.acknowledgement,
    lines: runs.map(([label, outcome]) => {
      const series = measure.of(outcome);
      const points = Array.from({ length: Math.floor(series.seconds / stepSeconds) }, (_, step) => ({
        x: (step + 0.5) * stepSeconds,
        y: series.mean(step * stepSeconds, (step + 1) * stepSeconds),
      }));
      return { label, points };
    }),
  }));
  savePlot(name, title, panels, 2);
}
