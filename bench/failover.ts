import { strictEqual } from "node:assert";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import WebSocket from "ws";
import { printTable, spread, verdict } from "./harness/figures.ts";
import { type Server, startServer, token } from "./harness/targets.ts";

/** `enam` also holds the first copy of the registers. `oc` is the farthest from them. */
const regions = ["enam", "oc"];
const traffics = ["quiet", "busy"] as const;
const outages = 3;
const targetsMs = { writeMs: 10_000, resultMs: 12_000 };
/** Long enough for a busy stream to have all its replicas. */
const warmMs = 20_000;
const busyEveryMs = 200;
const giveUpMs = 60_000;

type Times = typeof targetsMs;

/** Cuts off the region of a stream's leaf and rendezvous, and times a write that is sent at that moment. */
export async function timeFailover(): Promise<void> {
  const rows = [["region", "stream", "write accepted, s", "worst", "in a result, s", "worst"]];
  for (const region of regions) {
    const runs: Times[][] = [];
    for (let count = 0; count < outages; count++) runs.push(await timeOutage(region));
    for (const [index, traffic] of traffics.entries()) {
      const cells = (["writeMs", "resultMs"] as const).flatMap((what) => {
        const times = runs.map((run) => run[index]![what]);
        const met = Math.max(...times) <= targetsMs[what];
        if (!met) process.exitCode = 1;
        return [spread(times, (ms) => (ms / 1000).toFixed(1)), verdict(`≤ ${targetsMs[what] / 1000} s`, met)];
      });
      rows.push([region, traffic, ...cells]);
    }
  }
  printTable(`From the loss of a region, under --wan at default settings: median (least–most) of ${outages}`, rows);
}

/** One outage on a new server. Returns the times of each of `traffics`. */
async function timeOutage(region: string): Promise<Times[]> {
  const server = await startServer({ wan: true });
  const sockets: WebSocket[] = [];
  const background: Promise<unknown>[] = [];
  const send = (stream: string, v: number) =>
    server.call("POST", `/v1/streams/${stream}/readings?region=${region}`, JSON.stringify({ time: Date.now(), v }));
  let sending = true;
  try {
    for (const stream of traffics) {
      sockets.push(await createAndSubscribe(server, stream, region));
      await send(stream, 0);
    }
    // One request at a time, so that those that wait out the outage do not take all the connections.
    const keepBusy = async () => {
      while (sending) await Promise.all([send("busy", 0).catch(() => {}), sleep(busyEveryMs)]);
    };
    background.push(keepBusy());
    await sleep(warmMs);
    for (const stream of traffics) {
      const { cells, rendezvous } = JSON.parse(await server.call("GET", `/v1/streams/${stream}/tree`));
      strictEqual(`${cells[0].region} ${rendezvous.region}`, `${region} ${region}`);
      strictEqual(cells[0].replicas?.length ?? 0, stream === "busy" ? 1 : 0);
    }

    await server.call("PUT", `/dev/regions/${region}`, JSON.stringify({ down: true }));
    const cutAt = performance.now();
    const timeOf = (work: Promise<unknown>) => work.then(() => performance.now() - cutAt);
    return await Promise.all(
      traffics.map(async (stream, index) => {
        const [resultMs, writeMs] = await Promise.all([timeOf(markedResult(sockets[index]!)), timeOf(send(stream, 1))]);
        return { writeMs, resultMs };
      }),
    );
  } finally {
    sending = false;
    await Promise.all(background);
    for (const socket of sockets) socket.terminate();
    await server.stop();
  }
}

/** The subscriber is in a region that stays up. */
async function createAndSubscribe({ call, url }: Server, stream: string, region: string): Promise<WebSocket> {
  const query = `${stream}.max`;
  await call("PUT", `/v1/streams/${stream}`, JSON.stringify({ region }));
  await call("PUT", `/v1/queries/${query}`, JSON.stringify({ sql: `SELECT MAX(v) AS v FROM ${stream} WINDOW 10s` }));
  const parameters = new URLSearchParams({ token, query, region: "weur" });
  const socket = new WebSocket(`${url.replace("http", "ws")}/v1/subscribe?${parameters}`);
  await once(socket, "message");
  return socket;
}

/** Waits for the first result, open or closed, that has the reading which was sent at the cut. */
function markedResult(socket: WebSocket): Promise<void> {
  return new Promise((resolve, reject) => {
    socket.on("message", (data) => JSON.parse(String(data)).result?.rows[0]?.v === 1 && resolve());
    setTimeout(() => reject(new Error("No result came after the cut.")), giveUpMs).unref();
  });
}
