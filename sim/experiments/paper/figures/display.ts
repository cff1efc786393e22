import { mkdirSync, writeFileSync } from "node:fs";
import { percent, report } from "../../support/report.ts";
import { sum } from "../../support/statistics.ts";
import type { Outcomes } from "../lab.ts";
import type { Purpose } from "../measure/meters.ts";
import type { TimeSeries } from "../measure/time-series.ts";
import type { Outcome } from "../trial.ts";
import { kilobitsPerReading, rateOf, type Session } from "../workload.ts";
import { type Panel, plot } from "./plot.ts";

const folder = new URL("../../../../docs/internals/plots/", import.meta.url);

export interface Measure {
  title: string;
  of(outcome: Outcome): TimeSeries;
  digits: number;
}

export const measures = {
  delay: { title: "Delay to consumers, ms", of: ({ delayMs }) => delayMs, digits: 0 },
  acknowledgement: { title: "Delay to acknowledge, ms", of: ({ acknowledgementMs }) => acknowledgementMs, digits: 0 },
  stress: { title: "Link stress", of: ({ stress }) => stress, digits: 2 },
  leaves: { title: "Leaves of a session", of: ({ leaves }) => leaves, digits: 1 },
} satisfies Record<string, Measure>;

export type Labelled = [label: string, outcome: Outcome];

export function labelled(outcomes: Outcomes): Labelled[] {
  return [
    ["whole system", outcomes.whole],
    ["uncorrelated", outcomes.uncorrelated],
    ["static, best size", outcomes.static],
  ];
}

export function savePlot(name: string, title: string, panels: readonly Panel[], columns?: number): void {
  mkdirSync(folder, { recursive: true });
  writeFileSync(new URL(`${name}.svg`, folder), plot(title, panels, columns));
}

/** Prints the mean of every measure for each run, or for the `span` of it in seconds. */
export function printMeans(title: string, rows: { name: string; outcome: Outcome; span?: [number, number] }[]): void {
  const all: Measure[] = Object.values(measures);
  report(
    title,
    ["", ...all.map((measure) => measure.title)],
    rows.map(({ name, outcome, span }) => ({
      cells: [
        name,
        ...all.map(({ of, digits }) =>
          of(outcome)
            .mean(...(span ?? []))
            .toFixed(digits),
        ),
      ],
    })),
  );
}

/** Prints the bytes sent for each purpose. The runs must have been `weighed`. */
export function printOverhead(title: string, rows: { name: string; outcome: Outcome; sessions: Session[] }[]): void {
  const control: Purpose[] = ["monitoring", "adaptation", "backups"];
  report(
    `${title}: kB a second between hosts`,
    ["", ...control, "data", "control ÷ data", "control ÷ the paper's rates"],
    rows.map(({ name, outcome: { bytes, delayMs }, sessions }) => {
      const rateFor = (purpose: Purpose) => (bytes!.get(purpose) ?? 0) / 1000 / delayMs.seconds;
      const unscaled = (rateOf(sessions.flatMap(({ sources }) => sources)) * kilobitsPerReading) / 8;
      const shares = [rateFor("data"), unscaled].map((data) => percent(sum(control.map(rateFor)) / data));
      return {
        cells: [name, ...[...control, "data" as const].map((purpose) => rateFor(purpose).toFixed(1)), ...shares],
      };
    }),
  );
}
