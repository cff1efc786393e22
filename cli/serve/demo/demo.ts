import { setTimeout as sleep } from "node:timers/promises";
import { BridgenetError } from "../../../client/index.ts";
import type { Api } from "../../api.ts";
import { commandErrorOf } from "../../errors.ts";
import { warn } from "../../output/terminal.ts";
import { type Farm, farms, readingsOf } from "./fleet.ts";

const tickMs = 1000;

export const demo = {
  stream: "demo",
  sensorCount: farms.reduce((sum, { panelCount }) => sum + panelCount, 0),
  /** Small cells and a short epoch, so that the tree changes as much in a minute as a real one would in a day. */
  settings: { wait: "2s", lateness: "1m", retention: "1h", readingRetention: "1h", epoch: "150ms", cellCapacity: 60 },
  queries: {
    demo_sites: "SELECT site, AVG(watts) AS watts, MAX(temp) AS warmest\nFROM demo\nGROUP BY site\nWINDOW 5s",
    demo_warmest:
      "SELECT source, MAX(temp) AS warmest\nFROM demo\nGROUP BY source\nWINDOW 30s EVERY 5s\nORDER BY warmest DESC LIMIT 3",
  },
  alerts: { demo_hot: { query: "demo_sites", when: "warmest > 45" } },
} as const;

/** The demo's tree changes every few seconds, and a log line for each change would push the banner off the screen. */
export function isDemoInfoLog(logLine: string): boolean {
  return logLine.includes('"level":"info"') && logLine.includes(`"stream":"${demo.stream}"`);
}

/** Changes nothing if it has been done before. */
export async function prepareDemo(api: Api): Promise<void> {
  await api.streams.put(demo.stream, demo.settings);
  for (const [name, sql] of Object.entries(demo.queries)) await api.queries.put(name, sql);
  for (const [name, rule] of Object.entries(demo.alerts)) await api.alerts.put(name, rule);
}

/**
 * Each farm sends from its own region, independently of the others. A failure is reported once, and sending goes on.
 */
export function feedDemo(api: Api, signal: AbortSignal): Promise<never> {
  const failing = new Set<Farm>();
  const feed = async (farm: Farm): Promise<never> => {
    for (; ; await sleep(tickMs - (Date.now() % tickMs), undefined, { signal })) {
      const readings = readingsOf(farm, Date.now());
      if (readings.length === 0) continue;
      try {
        await api.send(demo.stream, readings, { region: farm.region });
        failing.delete(farm);
      } catch (error) {
        if (!(error instanceof BridgenetError)) throw error;
        if (failing.size === 0) warn([`The demo fleet cannot send. ${commandErrorOf(error).message}`]);
        failing.add(farm);
      }
    }
  };
  return Promise.race(farms.map(feed));
}
