import { setTimeout as sleep } from "node:timers/promises";
import { type BodyMaker, bodyMaker } from "./bodies.ts";
import { printTable, quantile, verdict, whole } from "./figures.ts";
import { rounds, usualRoundMs } from "./rounds.ts";
import { crowd } from "./sockets.ts";
import { withSubscribers } from "./subscribers.ts";
import { load, startBridgenet, type Target } from "./targets.ts";

const goalMs = 100;
const cases = [
  { sockets: 1, perPost: 1000 },
  { sockets: crowd, perPost: 10 },
];

/** From when a POST is due until it is answered and its readings have reached the last socket. */
export async function timeDelivery(): Promise<void> {
  const rows = [
    ["sockets", "readings a POST", "peak a second", "sent a second", "POSTs", "p50", "p99", "most", "target"],
  ];
  for (const { sockets, perPost } of cases) {
    const target = await withSubscribers(await startBridgenet(), sockets);
    const { peaks, delaysMs } = await measure(target, bodyMaker("line protocol", perPost)).finally(target.finish);
    const peak = quantile(peaks, 0.5);
    rows.push([
      ...[sockets, perPost, peak, peak / 2, delaysMs.length].map(whole),
      ...[0.5, 0.99, 1].map((share) => `${quantile(delaysMs, share).toFixed(1)} ms`),
      verdict(`p99 < ${goalMs} ms`, quantile(delaysMs, 0.99) < goalMs),
    ]);
  }
  printTable("From a POST to the last raw subscriber, at half of the peak that the same subscribers allow", rows);
}

async function measure(target: Target, makeBody: BodyMaker) {
  await load(target, makeBody, 2 * usualRoundMs);
  const peaks: number[] = [];
  for (let round = 0; round < 3; round++) peaks.push(await load(target, makeBody, usualRoundMs));
  return { peaks, delaysMs: await pace(target, makeBody, quantile(peaks, 0.5) / 2, rounds * usualRoundMs) };
}

/** Posts on a schedule, whether or not the server keeps up. Returns each POST's delay from its place in the schedule. */
async function pace(target: Target, makeBody: BodyMaker, rate: number, durationMs: number): Promise<number[]> {
  const startedAt = performance.now();
  const delays: Promise<number>[] = [];
  for (let dueAt = startedAt; dueAt < startedAt + durationMs; dueAt += (1000 * makeBody.readings) / rate) {
    const due = dueAt;
    while (performance.now() < due) await sleep(due - performance.now());
    delays.push(target.post(makeBody(), makeBody.readings).then(() => performance.now() - due));
  }
  return Promise.all(delays);
}
