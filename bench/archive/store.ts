import { strictEqual } from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort } from "../harness/inspector.ts";
import { type Server, startServer } from "../harness/targets.ts";
import { type History, sendHistory } from "./history.ts";

const patienceMs = 10 * 60_000;

/** Asks every `everyMs` until `holds`. Throws after ten minutes. */
export async function until(what: string, everyMs: number, holds: () => Promise<boolean>): Promise<void> {
  for (const startedAt = performance.now(); !(await holds()); await sleep(everyMs))
    if (performance.now() - startedAt > patienceMs) throw new Error(`Gave up waiting until ${what}.`);
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

export async function archiveOf({ call }: Pick<Server, "call">, stream: string) {
  const { archive } = JSON.parse(await call("GET", `/v1/streams/${stream}`));
  return archive as { readings: number; bytes: number; files: number; uncompacted: number };
}

/** The server that the rows share. Each history is loaded once, by the first row that needs it. */
export class Store {
  readonly server: Server;
  readonly inspectorPort: number;
  readonly #loaded = new Set<History>();

  static async start(): Promise<Store> {
    const inspectorPort = await freePort();
    return new Store(await startServer({ inspectorPort }), inspectorPort);
  }

  private constructor(server: Server, inspectorPort: number) {
    this.server = server;
    this.inspectorPort = inspectorPort;
  }

  async call(method: string, path: string, body?: object) {
    return JSON.parse((await this.server.call(method, path, body && JSON.stringify(body))) || "null");
  }

  /** One leaf and no replicas, as in the ingestion benchmarks. */
  async create(stream: string): Promise<void> {
    await this.call("PUT", `/v1/streams/${stream}`, { cellCapacity: 1_000_000_000, replicas: 0 });
  }

  async load(...histories: History[]): Promise<void> {
    for (const history of histories.filter((one) => !this.#loaded.has(one))) {
      await this.create(history.stream);
      await sendHistory(history, (body) => this.server.call("POST", `/v1/streams/${history.stream}/readings`, body));
      strictEqual((await this.compacted(history.stream)).readings, history.readings);
      this.#loaded.add(history);
    }
  }

  /** Waits until all of a stream's readings are in Parquet files. */
  async compacted(stream: string) {
    // A leaf would keep the end of its log for an hour. A deletion, even of nothing, has it written now.
    await this.call("DELETE", `/v1/streams/${stream}/readings?source=nobody`);
    await until("compaction ends", 500, async () => (await archiveOf(this.server, stream)).uncompacted === 0);
    return archiveOf(this.server, stream);
  }

  stop(): Promise<void> {
    return this.server.stop();
  }
}
