import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startLocalServer } from "../../cli/local-server.ts";
import { Bridgenet } from "../../client/node.ts";
import { freePort, Inspector } from "../harness/inspector.ts";
import { processClock, serverPid } from "../harness/server-clock.ts";
import { token, workerAt } from "../harness/targets.ts";
import { type Heap, heapByRole } from "./heap.ts";

async function launch(port: number, dataDirectory: string, main: string | undefined) {
  const worker = main === undefined ? undefined : await workerAt(main);
  const inspectorPort = await freePort();
  const local = await startLocalServer({ port, dataDirectory, token, inspectorPort, worker });
  return { local, main, inspectorPort, pid: serverPid() };
}

type ServerProcess = Awaited<ReturnType<typeof launch>>;

/** A workerd whose heap can be measured, and which can be killed and restarted on the same port and data. */
export class Server {
  readonly dataDirectory: string;
  readonly url: string;
  readonly client: Bridgenet;
  #running: ServerProcess;
  #busyBeforeRestartMs = 0;

  private constructor(dataDirectory: string, running: ServerProcess) {
    this.dataDirectory = dataDirectory;
    this.url = running.local.url;
    this.client = new Bridgenet({ url: this.url, token });
    this.#running = running;
  }

  /** `main` stands in for the production Worker's entry point. */
  static async start(main?: string): Promise<Server> {
    const dataDirectory = await mkdtemp(join(tmpdir(), "bridgenet-bench-"));
    return new Server(dataDirectory, await launch(0, dataDirectory, main));
  }

  /** Processor time, summed over all restarts. */
  get busyMs(): number {
    return this.#busyBeforeRestartMs + processClock(this.#running.pid)();
  }

  async heap(): Promise<Heap> {
    const inspector = await Inspector.connect(this.#running.inspectorPort);
    try {
      return heapByRole(await inspector.heapSnapshot());
    } finally {
      inspector.close();
    }
  }

  async killAndRestart(): Promise<void> {
    this.#busyBeforeRestartMs = this.busyMs;
    process.kill(this.#running.pid, "SIGKILL");
    await this.#running.local.stop();
    this.#running = await launch(Number(new URL(this.url).port), this.dataDirectory, this.#running.main);
  }

  async stop(): Promise<void> {
    await this.#running.local.stop();
    await rm(this.dataDirectory, { recursive: true, force: true });
  }
}
