import { setTimeout as sleep } from "node:timers/promises";
import { bodyMaker } from "../harness/bodies.ts";
import { printTable, quantile, verdict, whole } from "../harness/figures.ts";
import { type History, large } from "./history.ts";
import { type Store, timed, until } from "./store.ts";

const writesPerSecond = 50;
const readingsPerWrite = 10;
/** A p99 needs some hundreds of writes, at any scale. */
const leastMs = 10_000;
const pollMs = 50;
let queries = 0;

/** No two have the same condition, so none can use the panes of another. */
async function createQuery(store: Store, { stream }: History, covers: "all" | "none"): Promise<string> {
  const path = `/v1/queries/hourly${++queries}`;
  const sql = `SELECT source, COUNT(*) AS n, AVG(temperature) AS mean FROM ${stream}
               WHERE temperature > ${-1000 - queries} GROUP BY source WINDOW 1h`;
  await store.call("PUT", path, { sql, backfill: covers });
  return path;
}

async function runBackfill(store: Store, history: History): Promise<{ path: string; durationMs: number }> {
  const startedAt = performance.now();
  const path = await createQuery(store, history, "all");
  await until("a backfill ends", pollMs, async () => (await store.call("GET", path)).backfill.done);
  return { path, durationMs: performance.now() - startedAt };
}

async function checkAndDelete(store: Store, path: string, { readings, to }: History): Promise<void> {
  await until("a backfill's results count every reading once", 500, async () => {
    let counted = 0;
    for (let after = ""; ; ) {
      const { results, next } = await store.call("GET", `${path}/results?limit=200${after}`);
      for (const { start, rows } of results) if (Date.parse(start) < to) for (const { n } of rows) counted += n;
      if (!next) return counted === readings;
      after = `&after=${encodeURIComponent(next)}`;
    }
  });
  await store.call("DELETE", path);
}

/** The time in ms from a new query until it covers all of a history. */
export async function backfill(store: Store, history: History): Promise<number> {
  const { path, durationMs } = await runBackfill(store, history);
  await checkAndDelete(store, path, history);
  return durationMs;
}

/** The writes go to the stream that is being scanned. A local server runs the scanners on the same thread as the leaf. */
export async function compareBackfillLatency(store: Store): Promise<void> {
  await store.load(large);
  await writeAside(store, leastMs / 5);
  const [without, during]: [number[], number[]] = [[], []];
  for (let totalMs = 0; totalMs < leastMs; ) {
    const running = runBackfill(store, large);
    during.push(...(await writeDuring(store, running)));
    const { path, durationMs } = await running;
    totalMs += durationMs;
    await checkAndDelete(store, path, large);
    without.push(...(await writeAside(store, durationMs)));
  }
  const ratio = quantile(during, 0.99) / quantile(without, 0.99);
  const figures = (delaysMs: number[]) => [
    whole(delaysMs.length),
    ...[0.5, 0.99, 1].map((share) => `${quantile(delaysMs, share).toFixed(1)} ms`),
  ];
  printTable(`${writesPerSecond} POSTs a second of ${readingsPerWrite} live readings`, [
    ["", "POSTs", "p50", "p99", "most", "ratio of p99", "target"],
    ["no backfill", ...figures(without)],
    [`a backfill of ${whole(large.readings)}`, ...figures(during), ratio.toFixed(1), verdict("≤ 2", ratio <= 2)],
  ]);
}

/** Does all that goes with a backfill but the backfill: it makes a query that covers no past, and asks about it as often. */
async function writeAside(store: Store, durationMs: number): Promise<number[]> {
  const endsAt = performance.now() + durationMs;
  const running = createQuery(store, large, "none").then(async (path) => {
    await until("the time is up", pollMs, () => store.call("GET", path).then(() => performance.now() >= endsAt));
    return path;
  });
  const delaysMs = await writeDuring(store, running);
  await store.call("DELETE", await running);
  return delaysMs;
}

const makeBody = bodyMaker("line protocol", readingsPerWrite);

/** Posts on a schedule until `work` ends, whether or not the server keeps up. Returns each POST's time in ms. */
async function writeDuring({ server }: Store, work: Promise<unknown>): Promise<number[]> {
  const ended = work.then(() => true);
  const delays: Promise<number>[] = [];
  let dueAt = performance.now();
  do {
    delays.push(timed(() => server.call("POST", `/v1/streams/${large.stream}/readings`, makeBody())));
    dueAt += 1000 / writesPerSecond;
  } while (!(await Promise.race([ended, sleep(Math.max(0, dueAt - performance.now()), false)])));
  return Promise.all(delays);
}
