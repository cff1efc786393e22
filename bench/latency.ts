import { setTimeout as sleep } from "node:timers/promises";
import { type BodyMaker, bodyMaker } from "./harness/bodies.ts";
import { printTable, quantile, verdict, whole } from "./harness/figures.ts";
import { rounds, usualRoundMs } from "./harness/rounds.ts";
import { withSubscribers } from "./harness/subscribers.ts";
import { load, startBridgenet, type Target } from "./harness/targets.ts";
import { crowd } from "./sockets.ts";

/** With no `rate`, in readings a second, a case runs at half of its peak. */
const cases: { sockets: number; perPost: number; rate?: number; goalMs: number }[] = [
  { sockets: 1, perPost: 1, rate: 50, goalMs: 50 },
  { sockets: 1, perPost: 1000, goalMs: 100 },
  { sockets: crowd, perPost: 10, goalMs: 100 },
];

/** From when a POST is due until it is answered and its readings have reached the last socket. */
export async function timeDelivery(): Promise<void> {
  const rows = [
    ["sockets", "readings a POST", "peak a second", "sent a second", "POSTs", "p50", "p99", "most", "target"],
  ];
  for (const { sockets, perPost, rate, goalMs } of cases) {
    const target = await withSubscribers(await startBridgenet(), sockets);
    const makeBody = bodyMaker("line protocol", perPost);
    const { peak, sent, delaysMs } = await measure(target, makeBody, rate).finally(target.finish);
    rows.push([
      ...[sockets, perPost, peak, sent, delaysMs.length].map(whole),
      ...[0.5, 0.99, 1].map((share) => `${quantile(delaysMs, share).toFixed(1)} ms`),
      verdict(`p99 < ${goalMs} ms`, quantile(delaysMs, 0.99) < goalMs),
    ]);
  }
  printTable(
    "From a POST to the last raw subscriber, at light load and at half of the peak that the same subscribers allow",
    rows,
  );
}

async function measure(target: Target, makeBody: BodyMaker, rate: number | undefined) {
  await load(target, makeBody, 2 * usualRoundMs);
  const peaks: number[] = [];
  for (let round = 0; round < 3; round++) peaks.push(await load(target, makeBody, usualRoundMs));
  const peak = quantile(peaks, 0.5);
  const sent = rate ?? peak / 2;
  return { peak, sent, delaysMs: await pace(target, makeBody, sent, rounds * usualRoundMs) };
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
