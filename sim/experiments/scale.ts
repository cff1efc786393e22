import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { Failure } from "../../cluster/errors.ts";
import { leavesOf } from "../../core/tree/tree.ts";
import { Cluster } from "../platform/cluster.ts";
import { noFaults } from "../platform/faults.ts";
import type { SimulatedObject } from "../platform/object.ts";
import type { SimulatedSocket } from "../platform/socket.ts";
import { SimulatedWorker } from "../platform/worker.ts";
import { report } from "./support/report.ts";

const sources = 1_000_000;
const readingsPerRequest = 10;
const fullRate = sources / 60;
const cellCapacity = 110;
const epochMs = 1000;
/** The fleet comes online by doubling. No tree could take a million sources in its first second. */
const doublingMs = 12_000;
const rampMs = Math.ceil(Math.log2(fullRate / 50)) * doublingMs;
const settleMs = 15_000;
const measuredMs = 60_000;
/** One reading in this many is followed to the first result that holds it. */
const probeEvery = 101;

const sql =
  "SELECT site, COUNT(*) AS n, AVG(v) AS mean, ARRAY_AGG(DISTINCT probe) AS probes FROM fleet GROUP BY site WINDOW 1m";

/** A million sources that each report once a minute, ten to a request, while 5% of all replies are lost. */
class Fleet {
  readonly cluster = new Cluster(1, Date.UTC(2026, 0, 1));
  readonly workers = Array.from({ length: 8 }, () => new SimulatedWorker(this.cluster));
  readonly lagsMs: number[] = [];
  /** When each probe that has yet to be seen was sent. */
  readonly probes = new Map<number, number>();
  sent = 0;
  refused = 0;

  async run(): Promise<void> {
    const { scheduler } = this.cluster;
    const worker = this.workers[0]!;
    await worker.putStream("fleet", { cellCapacity });
    await worker.putQuery("sites", sql);
    const socket = worker.connect({ query: "sites", ack: "true" });
    this.cluster.faults = { ...noFaults, replyLoss: 0.05 };

    const startMs = scheduler.now;
    for (let due = 0, elapsedMs = 0; elapsedMs < rampMs + settleMs + measuredMs; elapsedMs = scheduler.now - startMs) {
      due += (fullRate * Math.min(1, 2 ** ((elapsedMs - rampMs) / doublingMs))) / 100;
      for (; due >= readingsPerRequest; due -= readingsPerRequest) void this.#post(elapsedMs >= rampMs + settleMs);
      await scheduler.sleep(10);
      this.#listen(socket);
      if (elapsedMs % 10_000 === 0)
        console.error(`${elapsedMs / 1000} s: ${this.sent.toLocaleString("en")} readings sent`);
    }
    for (let waitedMs = 0; this.probes.size > 0 && waitedMs < 60_000; waitedMs += 10) {
      await scheduler.sleep(10);
      this.#listen(socket);
    }
    this.cluster.faults = noFaults;
    // Lets calls in flight finish, so that none keeps an object's memory alive when it is measured.
    await scheduler.sleep(3000);
  }

  async #post(measured: boolean): Promise<void> {
    const { random, scheduler } = this.cluster;
    const readings = Array.from({ length: readingsPerRequest }, () => {
      const serial = this.sent++;
      const probe = measured && serial % probeEvery === 0 ? serial : undefined;
      if (probe !== undefined) this.probes.set(probe, scheduler.now);
      return {
        source: `s${serial % sources}`,
        time: scheduler.now,
        site: random.between(1, 100),
        v: serial % 50,
        probe,
      };
    });
    for (;;) {
      try {
        await random.pick(this.workers).send("fleet", readings);
        break;
      } catch (error) {
        if (!(error instanceof Failure)) throw error;
        this.refused++;
        await scheduler.sleep(2000);
      }
    }
  }

  #listen(socket: SimulatedSocket): void {
    for (const { result, cursor } of socket.frames.splice(0)) {
      this.workers[0]!.sendFrame(socket, { type: "ack", id: "default", cursor });
      for (const probe of result?.rows.flatMap((row) => (row.probes as number[] | null) ?? []) ?? []) {
        const sentAt = this.probes.get(probe);
        if (sentAt !== undefined) this.lagsMs.push(this.cluster.scheduler.now - sentAt);
        this.probes.delete(probe);
      }
    }
  }
}

/** Measures the memory that is freed when an object restarts. Its storage is not counted. */
function memoryOf(object: SimulatedObject, collect: () => void): number {
  const used = () => {
    collect();
    collect();
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    return heapUsed + arrayBuffers;
  };
  const before = used();
  object.restart();
  return before - used();
}

export async function run(): Promise<boolean> {
  setFlagsFromString("--expose-gc");
  const collect: () => void = runInNewContext("gc");
  const fleet = new Fleet();
  const { cluster, lagsMs } = fleet;
  const worker = fleet.workers[0]!;
  await cluster.scheduler.run(fleet.run());
  const { tree } = await cluster.scheduler.run(worker.directory("fleet"));

  const objects = cluster.objects;
  const among = (cells: { id: number }[]) =>
    objects.filter(({ name }) => cells.some(({ id }) => name.includes(`/cell-${id}@`)));
  const largest = (some: SimulatedObject[]) =>
    some.sort((left, right) => right.store.bytes - left.store.bytes).slice(0, 8);
  // Measuring takes seconds, so only the largest of the hundreds of leaves and replicas are measured.
  const weighed = [
    ...largest(among(leavesOf(tree))),
    ...largest(among(tree.cells.flatMap(({ replicas }) => replicas ?? []))),
    ...among(tree.cells.filter(({ level }) => level > 0)),
    ...objects.filter(({ role, store }) => role !== "cell" && store.size > 0),
  ];
  const [heaviest] = weighed
    .map((object) => ({ object, bytes: memoryOf(object, collect) }))
    .sort((left, right) => right.bytes - left.bytes);
  await cluster.scheduler.run(cluster.scheduler.sleep(10_000));
  const { tally } = await cluster.scheduler.run(worker.describe("fleet"));
  const [busiest] = objects.sort((left, right) => right.requestsPerSecondPeak - left.requestsPerSecondPeak);
  // A probe that was never seen counts as the slowest.
  const lags = [...lagsMs, ...Array(fleet.probes.size).fill(Number.POSITIVE_INFINITY)].sort(
    (left, right) => left - right,
  );
  const lagAt = (share: number) => lags[Math.ceil(share * lags.length) - 1]! / epochMs;
  const leaves = leavesOf(tree).length;
  const line = (what: string, measured: string | number, target = "", met?: boolean) => ({
    cells: [what, measured.toLocaleString("en"), target],
    ...(met !== undefined && { met }),
  });

  return report(
    `${sources.toLocaleString("en")} sources, 100 groups, cellCapacity ${cellCapacity}, 5% of replies lost`,
    ["", "measured", "target"],
    [
      line("leaves", leaves, "≥ 200", leaves >= 200),
      line("inner cells", tree.cells.length - leaves),
      line(
        "readings counted",
        tally.counts.accepted,
        `= ${fleet.sent.toLocaleString("en")}`,
        tally.counts.accepted === fleet.sent,
      ),
      line("requests refused and sent again", fleet.refused),
      line(
        `most memory, in MB (a ${heaviest!.object.role})`,
        (heaviest!.bytes / 1e6).toFixed(1),
        "≤ 32",
        heaviest!.bytes <= 32e6,
      ),
      line(
        `most requests in a second (a ${busiest!.role})`,
        busiest!.requestsPerSecondPeak,
        "≤ 1,000",
        busiest!.requestsPerSecondPeak <= 1000,
      ),
      line("deepest call", cluster.depthPeak, "≤ 16", cluster.depthPeak <= 16),
      line("lag to an open result, in epochs: median", lagAt(0.5).toFixed(1)),
      line(
        `  99th percentile of ${lags.length.toLocaleString("en")} probes`,
        lagAt(0.99).toFixed(1),
        "≤ 6",
        lagAt(0.99) <= 6,
      ),
      line("errors", cluster.bugs.length, "= 0", cluster.bugs.length === 0),
    ],
  );
}
