import { strictEqual } from "node:assert";
import { dayMs } from "../../core/protocol/time.ts";
import { prices } from "../../core/usage/estimate.ts";
import { Cluster } from "../platform/cluster.ts";
import { SimulatedWorker } from "../platform/worker.ts";
import { report } from "./support/report.ts";

const readingsPerPost = 100;
const postEveryMs = 10;
const dollarsMax = 0.05;
/** Prices in USD that `/v1/usage` does not apply. An object is billed for 128 MB whatever it holds. */
const perMillionWorkerRequests = 0.3;
const perMillionObjectSeconds = 12.5 * 0.128;
const sql = "SELECT site, COUNT(*) AS n, AVG(temperature) AS mean FROM motes GROUP BY site WINDOW 1m";

export interface Fleet {
  sources: number;
  /** Readings with no time are deduplicated by their request's `Idempotency-Key`. */
  timed: boolean;
}

/** What the platform counts, for a million readings. */
export interface Counted {
  workerRequests: number;
  objectRequests: number;
  rowsWritten: number;
  objectSeconds: number;
  gigabyteMonths: number;
  bucketWrites: number;
  bucketReads: number;
  /** A year of what the readings leave in the bucket. */
  bucketGigabyteMonths: number;
}

const fleets: Fleet[] = [
  { sources: 54, timed: true },
  { sources: 10_000, timed: true },
  { sources: 54, timed: false },
  { sources: 10_000, timed: false },
];

/**
 * Counts from the first reading until the stream is at rest, so that compaction, the sweep and every deleted row are
 * paid for, however short the traffic. What is then left is stored for a year.
 */
export async function count({ sources, timed }: Fleet, trafficMs: number): Promise<Counted> {
  const cluster = new Cluster(1, Date.UTC(2026, 0, 1));
  const { scheduler, random } = cluster;
  const worker = new SimulatedWorker(cluster);
  const pass = (durationMs: number) => scheduler.run(scheduler.sleep(durationMs));
  const total = (of: (object: Cluster["objects"][number]) => number) =>
    cluster.objects.reduce((sum, object) => sum + of(object), 0);
  const totals = () => ({ requests: cluster.requests, rows: cluster.rowsWritten, ms: total(({ awakeMs }) => awakeMs) });

  await scheduler.run(worker.putQuery("means", sql));
  const token = await scheduler.run(worker.issueToken({ write: ["motes"] }));
  await pass(60_000);
  const before = totals();
  const bytesBefore = total(({ store }) => store.bytes);
  let sent = 0;
  const post = async (key: string) => {
    const readings = Array.from({ length: readingsPerPost }, () => {
      const source = sent++ % sources;
      return {
        source: `mote-${source}`,
        ...(timed && { time: scheduler.now }),
        site: `site-${source % 54}`,
        temperature: random.between(150_000, 300_000) / 10_000,
        humidity: random.between(300_000, 600_000) / 10_000,
        voltage: random.between(240_000, 280_000) / 100_000,
      };
    });
    await worker.admit(token);
    await worker.send("motes", readings, key);
  };
  const posts: Promise<void>[] = [];
  while (posts.length * postEveryMs < trafficMs) {
    posts.push(post(`request-${posts.length}`));
    await pass(postEveryMs);
  }
  await scheduler.run(Promise.all(posts));
  const bytes = total(({ store }) => store.bytes);
  await pass(120_000);
  const results = await scheduler.run(worker.results("means"));
  strictEqual(
    results.reduce((sum, { readingCount }) => sum + readingCount!, 0),
    sent,
  );
  await pass(30 * dayMs);
  const files = await scheduler.run(worker.files("motes"));
  strictEqual(
    files.reduce((sum, { readings }) => sum + readings, 0),
    sent,
  );
  const keptBytes = total(({ store }) => store.bytes) - bytesBefore;
  strictEqual(cluster.bugs.join("\n"), "");

  const after = totals();
  const millions = sent / 1e6;
  return {
    workerRequests: posts.length / millions,
    objectRequests: (after.requests - before.requests) / millions,
    rowsWritten: (after.rows - before.rows) / millions,
    objectSeconds: (after.ms - before.ms) / 1000 / millions,
    gigabyteMonths: ((bytes * trafficMs) / (30 * dayMs) + 12 * keptBytes) / 1e9 / millions,
    bucketWrites: cluster.bucket.counts.writes / millions,
    bucketReads: cluster.bucket.counts.reads / millions,
    bucketGigabyteMonths: (12 * cluster.bucket.bytes) / 1e9 / millions,
  };
}

export function dollarsFor(counted: Counted): Counted {
  return {
    workerRequests: (counted.workerRequests * perMillionWorkerRequests) / 1e6,
    objectRequests: (counted.objectRequests * prices.perMillionRequests) / 1e6,
    rowsWritten: (counted.rowsWritten * prices.perMillionRowsWritten) / 1e6,
    objectSeconds: (counted.objectSeconds * perMillionObjectSeconds) / 1e6,
    gigabyteMonths: counted.gigabyteMonths * prices.perGigabyteMonth,
    bucketWrites: (counted.bucketWrites * prices.perMillionBucketWrites) / 1e6,
    bucketReads: (counted.bucketReads * prices.perMillionBucketReads) / 1e6,
    bucketGigabyteMonths: counted.bucketGigabyteMonths * prices.perBucketGigabyteMonth,
  };
}

/**
 * Prices a million readings. `BILL_MINUTES` sets how long traffic lasts. In a short run the idle time after it weighs
 * more.
 */
export async function run(): Promise<boolean> {
  const minutes = Number(process.env.BILL_MINUTES ?? 5);
  const items = ["workerRequests", "objectRequests", "rowsWritten", "objectSeconds"] as const;
  const lines = [];
  for (const fleet of fleets) {
    const counted = await count(fleet, minutes * 60_000);
    const dollars = dollarsFor(counted);
    const sum = Object.values(dollars).reduce((left, right) => left + right);
    lines.push({
      cells: [
        `${fleet.sources.toLocaleString("en")} sources, ${fleet.timed ? "with" : "no"} times`,
        ...items.map((item) => `${Math.round(counted[item]).toLocaleString("en")} $${dollars[item].toFixed(4)}`),
        `$${dollars.gigabyteMonths.toFixed(4)}`,
        `$${(dollars.bucketWrites + dollars.bucketReads + dollars.bucketGigabyteMonths).toFixed(4)}`,
        `$${sum.toFixed(4)}`,
        `≤ $${dollarsMax}`,
      ],
      met: sum <= dollarsMax,
    });
  }
  return report(
    `A million readings at ${readingsPerPost} a POST and 10,000 a second: ${minutes} minutes of them, kept for a year`,
    [
      "",
      "Worker requests",
      "object requests",
      "rows written",
      "object seconds",
      "stored",
      "bucket",
      "in all",
      "target",
    ],
    lines,
  );
}
