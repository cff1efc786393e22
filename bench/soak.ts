import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Bridgenet } from "../client/node.ts";
import { type Line, report } from "../sim/experiments/support/report.ts";
import { whole } from "./harness/figures.ts";
import { Fleet, type Reading, sourceCount, stream } from "./soak/fleet.ts";
import { Histories } from "./soak/histories.ts";
import { horizons } from "./soak/horizons.ts";
import { judgeLevels, type Sample, sampleHeading, sampleRow, takeSample } from "./soak/levels.ts";
import { type Audit, compare, ResultListener, readingListeners } from "./soak/listeners.ts";
import { Server } from "./soak/server.ts";

/** A gateway's log takes ten minutes to fill, and only after that can it be seen to stay level. */
const defaultMinutes = 20;
const settings = {
  lateness: "1m",
  wait: "2s",
  epoch: "250ms",
  cellCapacity: 200,
  retention: `${horizons.retentionMs}ms`,
};
/** In readings a second. Each flood splits the leaves, and each ebb is long enough for them to merge. */
const tide = { periodMs: 60_000, floodMs: 20_000, flood: 600, ebb: 60 };
/** The offset into each tide. A heap snapshot stops workerd for a second or more, so it is taken during the ebb. */
const sampleAtMs = 52_000;
const windowMs = 5000;
const queries = {
  /** Lists each reading. A group has few enough readings for the list to be complete. */
  serials: `SELECT COUNT(*) AS n, ARRAY_AGG(DISTINCT serial) AS serials FROM ${stream} GROUP BY zone WINDOW ${windowMs}ms`,
  zones: `SELECT zone, COUNT(*) AS n, SUM(serial) AS total FROM ${stream} GROUP BY zone WINDOW ${windowMs}ms`,
};
const resultListenerCount = 50;
/** Time for the last window to close, and for a disconnected listener to come back. */
const settleMs = 20_000;

/**
 * One kill while leaves split and one while they merge. Both are early, to leave a long run in which a leak would show.
 */
function killTimes(tides: number): number[] {
  const at = (share: number, intoTideMs: number) => Math.floor(tides * share) * tide.periodMs + intoTideMs;
  return [at(0.05, 5000), at(0.1, 35_000)];
}

/** Runs a long test for leaks and lost readings, with kills. `SOAK_MINUTES` sets its length. */
export async function soak(): Promise<void> {
  const tides = Math.ceil(Number(process.env.SOAK_MINUTES ?? defaultMinutes));
  const server = await Server.start("bench/workers/soak.ts");
  const leaving = new AbortController();
  setMaxListeners(0, leaving.signal);
  try {
    const { client } = server;
    await client.streams.put(stream, settings);
    for (const [name, sql] of Object.entries(queries)) await client.queries.put(name, sql);
    const ofReadings = readingListeners();
    const ofResults = Array.from({ length: resultListenerCount }, () => new ResultListener({ query: "zones" }));
    const listeners = [...ofReadings, ...ofResults];
    for (const [index, listener] of listeners.entries()) await listener.start(client, index, leaving.signal);
    // Stragglers must not fall in a window from before the subscriptions, whose first revision nobody received.
    await sleep(settleMs);

    console.log(`\nA soak of ${tides} minutes: ${JSON.stringify(settings)}\n${sampleHeading}`);
    const fleet = new Fleet(client);
    const histories = new Histories(client, Object.keys(queries));
    const busyBeforeMs = server.busyMs;
    const [{ samples, events }] = await Promise.all([
      sampleAndKill(server, histories, tides),
      fleet.run(tides * tide.periodMs, (atMs) => (atMs % tide.periodMs < tide.floodMs ? tide.flood : tide.ebb)),
    ]);
    const cores = (server.busyMs - busyBeforeMs) / (tides * tide.periodMs);
    await sleep(settleMs);

    await histories.read();
    const zones = histories.of("zones");
    const gaps = listeners.flatMap((listener) => listener.gaps);
    const happened = (type: string) => events.filter((event) => event === type).length;
    const revised = zones.filter(({ revision }) => revision > 1).length;
    const resumes = listeners.map((listener) => listener.resumes);
    const lines = [
      atLeast("splits", happened("split"), 1),
      atLeast("merges", happened("merge"), 1),
      { cells: ["moves, failovers", `${happened("migrate")}, ${happened("failover")}`, ""] },
      atLeast("windows revised", revised, 1),
      atLeast("subscribers that resumed twice or more", resumes.filter((count) => count >= 2).length, listeners.length),
      ...(await auditResults(client, histories, fleet)),
      ...auditLines("deliveries of readings", sum(ofReadings.map((listener) => listener.audit(fleet.readings)))),
      ...auditLines("deliveries of closed results", sum(ofResults.map((listener) => listener.audit(zones)))),
      exactly("gaps", gaps.length, 0),
      ...judgeLevels(samples, killTimes(tides).at(-1)!),
      { cells: ["workerd's share of a core", cores.toFixed(2), ""] },
    ];
    if (!report("", ["", "measured", "target"], lines)) process.exitCode = 1;
    for (const reason of new Set(gaps)) console.log(`A gap: ${reason}`);
  } finally {
    leaving.abort();
    await server.stop();
  }
}

/** Takes the samples and does the kills, one after another. Also returns the type of each change of the tree. */
async function sampleAndKill(
  server: Server,
  histories: Histories,
  tides: number,
): Promise<{ samples: Sample[]; events: string[] }> {
  const startedAt = Date.now();
  const kills = killTimes(tides);
  const samplings = Array.from({ length: tides }, (_, index) => index * tide.periodMs + sampleAtMs);
  const samples: Sample[] = [];
  const events = new Map<string, string>();
  for (const atMs of [...kills, ...samplings].sort((left, right) => left - right)) {
    await sleep(startedAt + atMs - Date.now());
    if (kills.includes(atMs)) {
      await server.killAndRestart();
      console.log(`Killed at ${atMs / 1000} s, and back after ${whole(Date.now() - startedAt - atMs)} ms.`);
      continue;
    }
    // A snapshot would pause a server that is still catching up, which could make readings late.
    if (!kills.some((killMs) => killMs < atMs && atMs < killMs + tide.periodMs / 2)) {
      samples.push(await takeSample(server, atMs));
      console.log(sampleRow(samples.at(-1)!));
    }
    await histories.read();
    for (const event of (await server.client.streams.tree(stream)).events)
      events.set(JSON.stringify(event), event.type);
  }
  return { samples, events: [...events.values()] };
}

/** Checks that each reading is in the last revision of its own window, exactly once. */
async function auditResults(
  client: Bridgenet,
  histories: Histories,
  { readings, acknowledged, late, resent }: Fleet,
): Promise<Line[]> {
  const results = histories.of<{ n: number; serials: number[] }>("serials");
  const placeOf = ({ time, serial }: Reading) => `${time - (time % windowMs)} ${serial}`;
  const listed = results.flatMap(({ start, rows }) =>
    rows.flatMap(({ serials }) => serials.map((serial) => `${Date.parse(start)} ${serial}`)),
  );
  const audit = compare(readings.map(placeOf), listed);
  // A list names a reading once however often it was counted.
  audit.extra += results.flatMap(({ rows }) => rows).reduce((count, { n }) => count + n, 0) - listed.length;
  const sources = await collect(client.sources.list(stream));
  return [
    exactly("sources listed", sources.length, sourceCount),
    exactly("readings acknowledged", acknowledged, readings.length),
    exactly("  late, because the server was away or starved", late, 0),
    exactly("readings sent again, and known as duplicates", resent.known, resent.readings),
    exactly(
      "readings in their sources' counts",
      sources.reduce((count, { counts }) => count + counts.accepted, 0),
      readings.length,
    ),
    ...auditLines("readings in last revisions", audit),
    exactly("last revisions that are incomplete", results.filter(({ complete }) => !complete).length, 0),
  ];
}

async function collect<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all: Item[] = [];
  for await (const item of items) all.push(item);
  return all;
}

function sum(audits: Audit[]): Audit {
  const total = (key: keyof Audit) => audits.reduce((count, audit) => count + audit[key], 0);
  return { due: total("due"), missed: total("missed"), extra: total("extra") };
}

function auditLines(what: string, { due, missed, extra }: Audit): Line[] {
  return [exactly(what, due - missed, due), exactly("  repeated or stray", extra, 0)];
}

function exactly(what: string, measured: number, target: number): Line {
  return { cells: [what, whole(measured), whole(target)], met: measured === target };
}

function atLeast(what: string, measured: number, target: number): Line {
  return { cells: [what, whole(measured), `≥ ${whole(target)}`], met: measured >= target };
}
