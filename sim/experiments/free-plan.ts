import { strictEqual } from "node:assert";
import { dayMs } from "../../core/protocol/time.ts";
import { Cluster } from "../platform/cluster.ts";
import { SimulatedWorker } from "../platform/worker.ts";
import { report } from "./support/report.ts";

/** The free plan's daily allowance, both of object requests and of rows written. */
const freePerDay = 100_000;
const hourMs = 3_600_000;
/** By then results and panes are dropped as fast as they are made. */
const warmMs = 2 * hourMs;

export interface Setup {
  sensors: number;
  everyMs: number;
  /** All the sensors' readings come in one request. */
  batched?: boolean;
  queries?: number;
  subscriber?: boolean;
  silenceAlert?: boolean;
  replicas?: number;
}

export const setups: Record<string, Setup> = {
  "1 sensor every 10 s": { sensors: 1, everyMs: 10_000 },
  "the same, with no replicas": { sensors: 1, everyMs: 10_000, replicas: 0 },
  "the same, with a second query": { sensors: 1, everyMs: 10_000, queries: 2 },
  "the same, with a subscriber": { sensors: 1, everyMs: 10_000, subscriber: true },
  "the same, with a silence alert": { sensors: 1, everyMs: 10_000, silenceAlert: true },
  "2 sensors every 10 s": { sensors: 2, everyMs: 10_000 },
  "1 sensor every minute, with all three additions": {
    sensors: 1,
    everyMs: 60_000,
    queries: 2,
    subscriber: true,
    silenceAlert: true,
  },
  "5 sensors every minute": { sensors: 5, everyMs: 60_000 },
  "10 sensors every minute": { sensors: 10, everyMs: 60_000 },
  "100 sensors every minute, in one request": { sensors: 100, everyMs: 60_000, batched: true },
};

/** A day's use, from `countedMs` of steady traffic under `WINDOW 1m` queries, with an issued token and the cron trigger. */
export async function useOfADay(setup: Setup, countedMs: number) {
  const { sensors, everyMs, batched, queries = 1, subscriber, silenceAlert, replicas = 1 } = setup;
  const startMs = Date.UTC(2026, 0, 1);
  const cluster = new Cluster(1, startMs);
  const { scheduler } = cluster;
  const worker = new SimulatedWorker(cluster);
  worker.startCron();
  // A short retention, so that the day also pays for dropping results.
  await scheduler.run(worker.putStream("s", { retention: "1h", replicas }));
  for (const name of ["AVG", "MAX"].slice(0, queries))
    await scheduler.run(worker.putQuery(name, `SELECT source, ${name}(v) FROM s GROUP BY source WINDOW 1m`));
  if (silenceAlert) await scheduler.run(worker.putAlert("quiet", { stream: "s", silent: "5m" }));
  if (subscriber) worker.connect({ query: "AVG" });
  const token = await scheduler.run(worker.issueToken({ write: ["s"] }));

  const perRequest = batched ? sensors : 1;
  let sent = 0;
  const nextAt = () => startMs + (sent * everyMs) / sensors;
  const sendUntil = async (endMs: number) => {
    for (let time = nextAt(); time < endMs; time = nextAt()) {
      await scheduler.sleep(time - scheduler.now);
      await worker.admit(token);
      const reading = () => ({ source: `sensor-${sent++ % sensors}`, time, v: 20 });
      await worker.send("s", Array.from({ length: perRequest }, reading));
    }
    return { requests: cluster.requests, rowsWritten: cluster.rowsWritten };
  };
  const before = await scheduler.run(sendUntil(startMs + warmMs));
  const after = await scheduler.run(sendUntil(startMs + warmMs + countedMs));
  strictEqual(cluster.bugs.join("\n"), "");
  const daily = (key: keyof typeof after) => Math.round(((after[key] - before[key]) * dayMs) / countedMs);
  const [requests, rowsWritten] = [daily("requests"), daily("rowsWritten")];
  return { requests, rowsWritten, fits: Math.max(requests, rowsWritten) <= freePerDay };
}

/** Reports which setups fit the free plan, with no target. `COST_HOURS` sets how many hours are counted. */
export async function run(): Promise<boolean> {
  const hours = Number(process.env.COST_HOURS ?? 2);
  const lines = [];
  for (const [name, setup] of Object.entries(setups)) {
    const { requests, rowsWritten, fits } = await useOfADay(setup, hours * hourMs);
    lines.push({ cells: [name, requests.toLocaleString("en"), rowsWritten.toLocaleString("en"), fits ? "yes" : "no"] });
  }
  return report(`A day, from ${hours} hours`, ["", "object requests", "rows written", "fits the free plan"], lines);
}
