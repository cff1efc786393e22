import { ok, strictEqual } from "node:assert";
import { once } from "node:events";
import WebSocket from "ws";
import type { Bridgenet, SettingsChange } from "../../client/node.ts";
import { limits } from "../../core/protocol/limits.ts";
import { token } from "../harness/targets.ts";
import type { Server } from "../soak/server.ts";

const readingsPerPost = 1000;
const minuteMs = 60_000;
/** Keeps the stream on one leaf, so that no split divides the state being measured. */
const oneLeaf = { cellCapacity: 1_000_000_000 };

/** Does its work on the stream named, and calls `weigh` once when the most is in memory. Throws on a wrong result. */
type Trial = (server: Server, stream: string, size: number, weigh: () => Promise<void>) => Promise<void>;

export interface Dimension {
  name: string;
  /** The smaller of the two sizes. */
  size: number;
  trial: Trial;
}

async function setUp(client: Bridgenet, stream: string, settings: SettingsChange, by: string, window: string) {
  await client.streams.put(stream, { ...oneLeaf, ...settings });
  await client.queries.put(
    `${stream}-q`,
    `SELECT COUNT(*) AS n, AVG(v) FROM ${stream} GROUP BY ${by} WINDOW ${window}`,
  );
}

/** `lineOf` gives a reading's source, time, key and v. */
async function post(client: Bridgenet, stream: string, count: number, lineOf: (serial: number) => unknown[]) {
  for (let from = 0; from < count; from += readingsPerPost) {
    const lines = Array.from({ length: Math.min(readingsPerPost, count - from) }, (_, index) => lineOf(from + index));
    const { accepted, duplicate } = await client.send(stream, ["source,time,key,v", ...lines].join("\n"));
    strictEqual(accepted + duplicate, lines.length);
  }
}

/** Closes every window, checks that all readings counted, and returns the most groups that a window had. */
async function sealAndCheck(client: Bridgenet, stream: string, readings: number): Promise<number> {
  await client.streams.put(stream, { clock: "manual" });
  await client.streams.seal(stream, Date.now() + 2 * minuteMs);
  let [counted, groups] = [0, 0];
  for await (const { rows } of client.queries.results<{ n: number }>(`${stream}-q`)) {
    counted += rows.reduce((sum, { n }) => sum + n, 0);
    groups = Math.max(groups, rows.length);
  }
  strictEqual(counted, readings);
  return groups;
}

/** Each source reports three times, and then the sources are listed. */
const sources: Trial = async ({ client }, stream, size, weigh) => {
  await setUp(client, stream, {}, "key", "1m");
  await post(client, stream, 3 * size, (serial) => [`s${serial % size}`, Date.now(), serial % 54, serial]);
  await weigh();
  await sealAndCheck(client, stream, 3 * size);
  let listed = 0;
  for await (const { counts } of client.sources.list(stream)) listed += Number(counts.accepted === 3);
  strictEqual(listed, size);
};

/** Each group gets three readings, in one window. */
const groups: Trial = async ({ client }, stream, size, weigh) => {
  await setUp(client, stream, { clock: "manual", maxGroups: limits.groupsMax }, "key", "1m");
  await post(client, stream, 3 * size, (serial) => [`s${serial % 54}`, 1e12 + serial / 10, serial % size, serial]);
  // Reading the stream makes the leaf ship what it holds.
  await client.streams.get(stream);
  await weigh();
  strictEqual(await sealAndCheck(client, stream, 3 * size), size);
};

/** Each subscription has its own filter, which ten readings pass. */
const subscriptions: Trial = async ({ client, url }, stream, size, weigh) => {
  const [perSocket, readingsEach] = [50, 10];
  await client.streams.put(stream, oneLeaf);
  const sockets: WebSocket[] = [];
  const received = { subscribed: 0, readings: 0, others: [] as string[] };
  const changed = new EventTarget();
  const until = async (done: () => boolean) => {
    while (!done() && received.others.length === 0)
      await once(changed, "frame", { signal: AbortSignal.timeout(minuteMs) });
    ok(received.others.length === 0, received.others[0]);
  };
  try {
    for (let from = 0; from < size; from += perSocket) {
      const socket = new WebSocket(`${url.replace("http", "ws")}/v1/subscribe?token=${token}`);
      sockets.push(socket);
      socket.on("message", (data) => {
        const frame = JSON.parse(String(data));
        if (frame.type === "subscribed") received.subscribed++;
        else if (frame.type === "readings") received.readings += frame.readings.length;
        else received.others.push(String(data));
        changed.dispatchEvent(new Event("frame"));
      });
      await once(socket, "open");
      for (let key = from; key < from + perSocket; key++)
        socket.send(
          JSON.stringify({ type: "subscribe", id: `${key}`, sql: `SELECT v FROM ${stream} WHERE key = ${key}` }),
        );
      await until(() => received.subscribed === from + perSocket);
    }
    // A request holds a key's readings together, so that the frames are as many for each subscription at either size.
    const lineOf = (serial: number) => [`s${serial % 54}`, Date.now(), Math.floor(serial / readingsEach), serial];
    await post(client, stream, readingsEach * size, lineOf);
    await until(() => received.readings >= readingsEach * size);
    await weigh();
    strictEqual(received.readings, readingsEach * size);
  } finally {
    for (const socket of sockets) socket.terminate();
  }
};

/** All readings are within `lateness`, so that no identity or pane can be dropped. */
const runLength: Trial = async ({ client }, stream, size, weigh) => {
  await setUp(client, stream, { wait: "1s" }, "source", "1s");
  await post(client, stream, size, (serial) => [`s${serial % 54}`, Date.now(), 0, serial]);
  await weigh();
  await sealAndCheck(client, stream, size);
};

export const dimensions: Dimension[] = [
  { name: "sources", size: 10_000, trial: sources },
  { name: "groups", size: 10_000, trial: groups },
  { name: "subscriptions", size: 500, trial: subscriptions },
  { name: "readings in a run", size: 100_000, trial: runLength },
];
