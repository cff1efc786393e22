import { ok, strictEqual } from "node:assert";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { asyncBufferFromFile, parquetMetadataAsync } from "hyparquet";
import { floorTo, formatTime } from "../../core/protocol/time.ts";
import { printTable, quantile, spread, verdict, whole } from "../harness/figures.ts";
import { Inspector } from "../harness/inspector.ts";
import { token } from "../harness/targets.ts";
import { backfill } from "./backfill.ts";
import { type History, hourMs, large, small, sourceCount } from "./history.ts";
import { type Store, timed } from "./store.ts";
import { inTurns } from "./turns.ts";

const hourRounds = 41;
const heapSamples = 8;

/** Each round asks both streams for the same source and hour, another in each round. */
export async function compareHour(store: Store): Promise<void> {
  await store.load(small, large);
  const hours = Math.max(1, Math.floor((small.to - small.from) / hourMs));
  const asker =
    ({ stream }: History, bytes: number[]) =>
    async () => {
      const to = floorTo(small.to, hourMs) - ((7 * bytes.length) % hours) * hourMs;
      const from = Math.max(small.from, to - hourMs);
      const source = `mote-${(13 * bytes.length) % sourceCount}`;
      const sql = `SELECT time, temperature FROM ${stream} WHERE source = '${source}' ORDER BY time LIMIT 1000`;
      const { rows, scanned } = await store.call("POST", "/v1/sql", {
        sql,
        from: formatTime(from),
        to: formatTime(to),
      });
      strictEqual(rows.length, (to - from) / 10_000);
      bytes.push(scanned.bytes);
    };
  const bytes: [number[], number[]] = [[], []];
  const times = await inTurns(asker(small, bytes[0]), asker(large, bytes[1]), hourRounds);
  const row = (label: string, [few, many]: [number[], number[]], format: (value: number) => string) => {
    const ratio = quantile(many, 0.5) / quantile(few, 0.5);
    return [label, spread(few, format), spread(many, format), ratio.toFixed(2), verdict("≤ 1.5", ratio <= 1.5)];
  };
  printTable(`One source's hour, in ${hourRounds} rounds`, [
    ["", `of ${whole(small.readings)}`, `of ${whole(large.readings)}`, "ratio", "target"],
    row("ms", times, (ms) => ms.toFixed(1)),
    row("bytes read", bytes, whole),
  ]);
}

/** Each returns its time in ms, and throws unless it covered every reading. */
const jobs = { scan, export: exportAll, backfill };

/** The heap is sampled in a run of its own, since collecting garbage stops the server. */
export async function compareSizes(store: Store, name: keyof typeof jobs): Promise<void> {
  await store.load(small, large);
  const run = (history: History) => jobs[name](store, history);
  await run(small);
  const before = await run(small);
  const largeMs = await run(large);
  const smallMs = quantile([before, await run(small), await run(small)], 0.5);
  const megabytes = (await peakHeap(store, largeMs / heapSamples, () => run(large))) / 1e6;
  const ratio = largeMs / smallMs;
  printTable(
    `One ${name} of all readings. The heap is the most that was live, in the Worker and all its objects together`,
    [
      [`${whole(small.readings)}, ms`, `${whole(large.readings)}, ms`, "ratio", "target", "heap, MB", "target"],
      [
        whole(smallMs),
        whole(largeMs),
        ratio.toFixed(1),
        verdict("≤ 12", ratio <= 12),
        megabytes.toFixed(1),
        verdict("< 128", megabytes < 128),
      ],
    ],
  );
}

async function peakHeap(store: Store, everyMs: number, work: () => Promise<unknown>): Promise<number> {
  const inspector = await Inspector.connect(store.inspectorPort);
  try {
    const ended = work().then(() => true);
    let peak = 0;
    while (!(await Promise.race([ended, sleep(everyMs, false)]))) peak = Math.max(peak, await inspector.liveBytes());
    // Work that was over before the first sample has no figure.
    return peak || Number.NaN;
  } finally {
    inspector.close();
  }
}

function scan(store: Store, { stream, readings }: History): Promise<number> {
  return timed(async () => {
    const sql = `SELECT source, COUNT(*) AS n, AVG(temperature) AS mean FROM ${stream} GROUP BY source`;
    const rows: { n: number }[] = (await store.call("POST", "/v1/sql", { sql })).rows;
    strictEqual(
      rows.reduce((sum, { n }) => sum + n, 0),
      readings,
    );
  });
}

async function exportAll({ server }: Store, { stream, readings }: History): Promise<number> {
  const directory = await mkdtemp(join(tmpdir(), "bridgenet-export-"));
  const path = join(directory, "readings.parquet");
  try {
    const durationMs = await timed(async () => {
      const headers = { authorization: `Bearer ${token}`, connection: "close" };
      const response = await fetch(`${server.url}/v1/streams/${stream}/readings?format=parquet`, { headers });
      ok(response.ok, `The export was answered ${response.status}.`);
      await writeFile(path, response.body!);
    });
    strictEqual(Number((await parquetMetadataAsync(await asyncBufferFromFile(path))).num_rows), readings);
    return durationMs;
  } finally {
    await rm(directory, { recursive: true });
  }
}
