import { strictEqual } from "node:assert";
import { mkdtemp, rm } from "node:fs/promises";
import { Agent, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type LocalServerOptions, startLocalServer } from "../cli/local-server.ts";
import { readingsPerBody } from "./bodies.ts";

export const connections = 16;
export const token = "bench";
const sql = "SELECT source, COUNT(*) AS n, AVG(temperature) AS mean FROM motes GROUP BY source WINDOW 1m";

/** A server under test. */
export interface Target {
  post(body: Buffer): Promise<void>;
  /** Waits for whatever work the replies left undone. */
  settle(): Promise<void>;
  /** Waits, untimed, for work that only the clock will bring on. */
  rest?(): Promise<void>;
  /** Checks that everything sent was counted, and cleans up. */
  finish(): Promise<void>;
}

export async function startServer(options: Partial<LocalServerOptions>) {
  const dataDirectory = await mkdtemp(join(tmpdir(), "bridgenet-bench-"));
  const server = await startLocalServer({ port: 0, dataDirectory, token, ...options });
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
  return { url: server.url, call, stop };
}

export async function startBaseline(): Promise<Target> {
  const { call, stop } = await startServer({
    worker: { main: "bench/workers/baseline.ts", objects: { TOTALS: "Totals" } },
  });
  return { post: async (body) => void (await call("POST", "/", body)), settle: async () => {}, finish: stop };
}

/** Loads the stream `motes`, and counts the readings that it accepted. */
export function feederOver(
  call: Awaited<ReturnType<typeof startServer>>["call"],
): Pick<Target, "post" | "settle"> & { sent(): number } {
  let sent = 0;
  return {
    async post(body) {
      strictEqual(JSON.parse(await call("POST", "/v1/streams/motes/readings", body)).accepted, readingsPerBody);
      sent += readingsPerBody;
    },
    // Reading a stream's counters has its leaf fold and ship all that it holds.
    settle: async () => void (await call("GET", "/v1/streams/motes")),
    sent: () => sent,
  };
}

/** One leaf, like the baseline's one object. Otherwise the defaults: dedupe on, and a reply only once durable. */
export async function startBridgenet(options: Partial<LocalServerOptions> = {}): Promise<Target> {
  const { call, stop } = await startServer(options);
  await call("PUT", "/v1/streams/motes", JSON.stringify({ cellCapacity: 1_000_000_000 }));
  await call("PUT", "/v1/queries/means", JSON.stringify({ sql }));
  const { sent, ...feeding } = feederOver(call);
  return {
    ...feeding,
    async finish() {
      try {
        await call("PUT", "/v1/streams/motes", JSON.stringify({ clock: "manual" }));
        await call("POST", "/v1/streams/motes/seal", JSON.stringify({ through: Date.now() + 120_000 }));
        const { results } = JSON.parse(await call("GET", "/v1/queries/means/results"));
        const rows: { n: number }[] = results.flatMap((result: { rows: unknown[] }) => result.rows);
        strictEqual(
          rows.reduce((count, { n }) => count + n, 0),
          sent(),
        );
      } finally {
        await stop();
      }
    },
  };
}

/** Keeps every connection busy for a while, and returns readings a second. */
export async function load(target: Target, makeBody: () => Buffer, durationMs: number): Promise<number> {
  const startedAt = performance.now();
  let bodies = 0;
  const connection = async () => {
    for (; performance.now() - startedAt < durationMs; bodies++) await target.post(makeBody());
  };
  await Promise.all(Array.from({ length: connections }, connection));
  await target.settle();
  return (bodies * readingsPerBody * 1000) / (performance.now() - startedAt);
}
