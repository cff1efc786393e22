import { ok, strictEqual } from "node:assert";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { Agent, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { parse } from "smol-toml";
import { type LocalServerOptions, startLocalServer } from "../../cli/local-server.ts";
import { oneQuery, type Query } from "../queries.ts";
import type { BodyMaker } from "./bodies.ts";
import { processClock, serverPid } from "./server-clock.ts";

export const connections = 16;
export const token = "bench";

/** A server under test. */
export interface Target {
  /** Returns once the server has done the work being measured for this body. */
  post(body: Buffer, readings: number): Promise<void>;
  /** The server's processor time so far. */
  busyMs(): number;
  /** Waits for any work that was still pending when the replies were sent. */
  settle?(): Promise<void>;
  /** Waits for work that goes on in the background, and returns the processor time that it took in ms. */
  drain?(): Promise<number>;
  /** Waits, untimed, for work that only a timer will start. */
  rest?(): Promise<void>;
  /** Checks that everything sent was counted, and cleans up. */
  finish(): Promise<void>;
}

export type Server = Awaited<ReturnType<typeof startServer>>;

/** `checkout` is the folder of another copy of the project to run in place of this one. Nothing is written there. */
export type ServerOptions = Partial<LocalServerOptions> & { checkout?: string };

/** Another entry point, with the production Worker's objects. */
export async function workerAt(main: string) {
  const config = parse(await readFile(new URL("../../wrangler.toml", import.meta.url), "utf8"));
  const { bindings } = config.durable_objects as { bindings: { name: string; class_name: string }[] };
  const objects = Object.fromEntries(bindings.map((binding) => [binding.name, binding.class_name]));
  return { main, objects };
}

export async function startServer({ checkout, ...options }: ServerOptions) {
  const start: typeof startLocalServer = checkout
    ? (await import(pathToFileURL(join(checkout, "cli/local-server.ts")).href)).startLocalServer
    : startLocalServer;
  const dataDirectory = await mkdtemp(join(tmpdir(), "bridgenet-bench-"));
  const server = await start({ port: 0, dataDirectory, token, ...options });
  const agent = new Agent({ keepAlive: true, maxSockets: connections });
  const call = (method: string, path: string, body?: Buffer | string, triesLeft = 5): Promise<string> =>
    new Promise<string>((resolve, reject) => {
      const headers = { authorization: `Bearer ${token}` };
      const sent = request(server.url + path, { method, agent, headers }, (response) => {
        let text = "";
        response.on("data", (chunk) => {
          text += chunk;
        });
        response.on("end", () => (response.statusCode! < 300 ? resolve(text) : reject(new Error(`${path}: ${text}`))));
      });
      // workerd closes a connection that it has not read from for a while, and when saturated that may be one with a request.
      sent.on("error", (error) => (triesLeft > 0 ? resolve(call(method, path, body, triesLeft - 1)) : reject(error)));
      sent.end(body);
    });
  const stop = async () => {
    agent.destroy();
    await server.stop();
    await rm(dataDirectory, { recursive: true, force: true });
  };
  return { url: server.url, busyMs: processClock(serverPid()), call, stop };
}

export async function startBaseline(): Promise<Target> {
  const { call, stop, busyMs } = await startServer({
    worker: { main: "bench/workers/baseline.ts", objects: { TOTALS: "Totals" } },
  });
  let bodies = 0;
  return {
    busyMs,
    async post(body) {
      await call("POST", "/", body);
      bodies++;
    },
    async finish() {
      try {
        // It has no dedupe, so a request that was sent again may be there twice.
        ok(Number(await call("GET", "/")) >= bodies, "The plain Worker has lost a request.");
      } finally {
        await stop();
      }
    },
  };
}

/** Loads the stream `motes`, and counts the readings that it accepted. */
export function feederOver({ call, busyMs }: Server): Omit<Target, "finish"> & { sent(): number } {
  let sent = 0;
  return {
    busyMs,
    async post(body, readings) {
      strictEqual(JSON.parse(await call("POST", "/v1/streams/motes/readings", body)).accepted, readings);
      sent += readings;
    },
    // Reading a stream's counters makes its leaf fold and ship all that it holds.
    settle: async () => void (await call("GET", "/v1/streams/motes")),
    sent: () => sent,
  };
}

/** One leaf and no replicas, like the baseline's one object. Otherwise the defaults: dedupe on, a reply once durable. */
export async function startBridgenet(
  options: ServerOptions = {},
  queries: Query[] = oneQuery,
): Promise<Target & Pick<Server, "url" | "call">> {
  const server = await startServer(options);
  const { url, call, stop } = server;
  await call("PUT", "/v1/streams/motes", JSON.stringify({ cellCapacity: 1_000_000_000, replicas: 0 }));
  for (const [index, { sql }] of queries.entries()) await call("PUT", `/v1/queries/q${index}`, JSON.stringify({ sql }));
  const { sent, ...feeding } = feederOver(server);
  return {
    ...feeding,
    url,
    call,
    async finish() {
      try {
        await call("PUT", "/v1/streams/motes", JSON.stringify({ clock: "manual" }));
        await call("POST", "/v1/streams/motes/seal", JSON.stringify({ through: Date.now() + 360_000 }));
        for (const [index, { sql, share }] of queries.entries()) {
          const { results } = JSON.parse(await call("GET", `/v1/queries/q${index}/results?limit=10000`));
          const rows: { n: number }[] = results.flatMap((result: { rows: unknown[] }) => result.rows);
          const counted = rows.reduce((count, { n }) => count + n, 0);
          const due = Math.round(share * sent());
          strictEqual(counted, due, `${counted} readings and not ${due} were counted by ${sql}`);
        }
      } finally {
        await stop();
      }
    },
  };
}

/** Keeps `underWay` bodies in flight for `durationMs`, and returns the rate in readings a second. */
export async function load(
  target: Target,
  makeBody: BodyMaker,
  durationMs: number,
  underWay = connections,
): Promise<number> {
  const startedAt = performance.now();
  let bodies = 0;
  const sender = async () => {
    for (; performance.now() - startedAt < durationMs; bodies++) await target.post(makeBody(), makeBody.readings);
  };
  await Promise.all(Array.from({ length: underWay }, sender));
  await target.settle?.();
  return (bodies * makeBody.readings * 1000) / (performance.now() - startedAt);
}
