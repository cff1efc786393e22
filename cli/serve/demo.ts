import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Api } from "../client/api.ts";
import { CommandError } from "../errors.ts";
import { warn } from "../output/terminal.ts";

const beatMs = 1000;
const sites = ["oslo", "lima", "pune", "perth"];

export const demo = {
  stream: "demo",
  sensorCount: 24,
  queries: {
    demo_sites:
      "SELECT site, AVG(temp) AS mean, MAX(temp) AS warmest, COUNT(*) FILTER (WHERE door_open) AS door_seconds " +
      "FROM demo GROUP BY site WINDOW 10s",
    demo_warmest:
      "SELECT source, MAX(temp) AS warmest FROM demo GROUP BY source WINDOW 30s EVERY 5s ORDER BY warmest DESC LIMIT 3",
  },
} as const;

/** Changes nothing if it has been done before. */
export async function prepareDemo(api: Api): Promise<void> {
  await api.request("PUT", `/v1/streams/${demo.stream}`, { body: { wait: "2s", lateness: "1m", retention: "1h" } });
  for (const [name, sql] of Object.entries(demo.queries)) {
    await api.request("PUT", `/v1/queries/${name}`, { body: { sql } });
  }
}

/** Sends every freezer's reading once a second, as any client would. A failure is told once, and outlasted. */
export async function feedDemo(api: Api, signal: AbortSignal): Promise<never> {
  for (let failing = false; ; await sleep(beatMs - (Date.now() % beatMs), undefined, { signal })) {
    const timeMs = Date.now();
    const body = Array.from({ length: demo.sensorCount }, (_, index) => freezerReading(index, timeMs));
    try {
      await api.request("POST", `/v1/streams/${demo.stream}/readings`, {
        body,
        headers: { "idempotency-key": randomUUID() },
      });
      failing = false;
    } catch (error) {
      if (!(error instanceof CommandError)) throw error;
      if (!failing) warn([`The demo fleet cannot send. ${error.message}`]);
      failing = true;
    }
  }
}

/** A compressor's slow wave, and now and then a door that lets warm air in. It follows from the time, across restarts. */
function freezerReading(index: number, timeMs: number) {
  const seconds = timeMs / 1000 + 37 * index;
  const doorSeconds = 8;
  const sinceOpened = seconds % (90 + 7 * index);
  const doorOpen = sinceOpened < doorSeconds;
  const warming = doorOpen ? sinceOpened : doorSeconds * Math.exp((doorSeconds - sinceOpened) / 10);
  const temp = -19 + (index % 3) + Math.sin(seconds / 20) + 0.7 * warming + 0.2 * Math.random();
  return {
    source: `synthetic-${String(index + 1).padStart(2, "0")}`,
    time: timeMs,
    synthetic: true,
    site: sites[index % sites.length],
    temp: Number(temp.toFixed(2)),
    door_open: doorOpen,
  };
}
