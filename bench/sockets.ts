import { strictEqual } from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import type { LocalServerOptions } from "../cli/local-server.ts";
import { Audience, numberedReadings } from "./audience.ts";
import { quantile, spread, whole } from "./figures.ts";
import { serverClock } from "./server-clock.ts";
import { startServer } from "./targets.ts";

const socketCount = 1000;
const rounds = 5;
const roundMs = 2000;
const latency = { sockets: 10, warmUp: 100, samples: 1000, pauseMs: 20 } as const;
const baseline = { worker: { main: "bench/workers/broadcast.ts", objects: { ROOM: "Room" } } };

type Venue = Awaited<ReturnType<typeof openVenue>>;
type Round = Awaited<ReturnType<typeof flood>>;

/** A server, with sockets on one of its streams. */
export async function openVenue(options: Partial<LocalServerOptions>, sockets: number) {
  const { url, call, stop } = await startServer(options);
  const audience = new Audience();
  let sent = 0;
  const close = () => {
    audience.leave();
    return stop();
  };
  await audience.join(url, "motes", sockets).catch((error) => close().then(() => Promise.reject(error)));
  return {
    audience,
    close,
    serverMs: serverClock(),
    sent: () => sent,
    post(readings: number) {
      sent += readings;
      return call("POST", "/v1/streams/motes/readings", numberedReadings(sent - readings, readings));
    },
  };
}

/**
 * Posts again as soon as one socket has had the last POST, and all have had the one before it. So the server always has
 * work, and yet no two POSTs wait together, which bridgenet would send as one frame and the baseline as two.
 */
export async function flood({ audience, post, sent, serverMs }: Venue, perPost: number, durationMs: number) {
  const before = { ...audience.totals, clients: process.cpuUsage(), serverMs: serverMs() };
  const startedAt = performance.now();
  const replies: Promise<unknown>[] = [];
  while (performance.now() - startedAt < durationMs) {
    replies.push(post(perPost));
    await audience.until("any", sent());
    await audience.until("all", sent() - perPost);
  }
  await Promise.all([...replies, audience.until("all", sent())]);
  const elapsedMs = performance.now() - startedAt;
  const { user, system } = process.cpuUsage(before.clients);
  const workedMs = serverMs() - before.serverMs;
  const frames = audience.totals.frames - before.frames;
  const deliveries = audience.totals.readings - before.readings;
  strictEqual(frames, replies.length * socketCount);
  strictEqual(deliveries, frames * perPost);
  return {
    rate: (1000 * deliveries) / elapsedMs,
    frameBytes: (audience.totals.bytes - before.bytes) / frames,
    serverRate: (1000 * deliveries) / workedMs,
    serverBusy: workedMs / elapsedMs,
    clientsBusy: (user + system) / 1000 / elapsedMs,
  };
}

async function compare(venues: Venue[], perPost: number): Promise<void> {
  const results: Round[][] = [[], []];
  for (const venue of venues) await flood(venue, perPost, roundMs);
  for (let round = 0; round < rounds; round++) {
    for (const side of round % 2 === 0 ? [0, 1] : [1, 0])
      results[side]!.push(await flood(venues[side]!, perPost, roundMs));
  }
  const columns = (key: keyof Round) => results.map((side) => side.map((round) => round[key]));
  const line = (label: string, cells: string[]) =>
    console.log(`  ${[label, ...cells].map((cell) => cell.padEnd(34)).join("")}`.trimEnd());
  const rates = (label: string, key: keyof Round) => {
    const [bare, own] = columns(key) as [number[], number[]];
    const ratios = own.map((rate, round) => rate / bare[round]!);
    line(label, [spread(bare, whole), spread(own, whole), spread(ratios, (ratio) => ratio.toFixed(2))]);
  };
  const medians = (label: string, key: keyof Round, scale: number) =>
    line(
      label,
      columns(key).map((values) => whole(scale * quantile(values, 0.5))),
    );

  console.log(`\n${whole(socketCount)} sockets on one stream: POSTs of ${perPost} readings, a frame for each`);
  line(`median (least–most) of ${rounds} rounds`, ["baseline", "bridgenet", "ratio"]);
  rates("deliveries a second", "rate");
  // Whatever else slows a round, the clients included, brings the ratio above nearer to 1, but not this one.
  rates("a second of the server's CPU", "serverRate");
  medians("bytes a frame", "frameBytes", 1);
  medians("server, % of a core", "serverBusy", 100);
  medians("clients, % of a core", "clientsBusy", 100);
}

/** Deliveries to many sockets, beside a bare Durable Object that sends the same frames. */
export async function compareSockets(): Promise<void> {
  const venues: Venue[] = [];
  try {
    for (const options of [baseline, {}]) venues.push(await openVenue(options, socketCount));
    for (const perPost of [10, 100]) await compare(venues, perPost);
  } finally {
    await Promise.all(venues.map((venue) => venue.close()));
  }
}

/** From the start of a POST until the last of a few sockets has its reading. */
export async function timeDelivery(): Promise<void> {
  const { audience, post, sent, close } = await openVenue({}, latency.sockets);
  const delaysMs: number[] = [];
  try {
    for (let index = -latency.warmUp; index < latency.samples; index++) {
      const startedAt = performance.now();
      const reply = post(1);
      await audience.until("all", sent());
      if (index >= 0) delaysMs.push(performance.now() - startedAt);
      await Promise.all([reply, sleep(latency.pauseMs)]);
    }
  } finally {
    await close();
  }
  const at = (share: number) => `${quantile(delaysMs, share).toFixed(1)} ms`;
  console.log(`\nFrom a POST of one reading to the last of ${latency.sockets} sockets`);
  console.log(`  ${whole(latency.samples)} POSTs, ${latency.pauseMs} ms apart, after ${latency.warmUp} to warm up`);
  console.log(`  p50 ${at(0.5)}, p99 ${at(0.99)}, most ${at(1)}`);
}
