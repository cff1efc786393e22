import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import WebSocket from "ws";

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** The DevTools connection to the local Worker. One isolate holds the Worker and all its objects. */
export class Inspector {
  readonly #socket: WebSocket;
  readonly #waiting = new Map<number, (reply: { result?: unknown; error?: { message: string } }) => void>();
  #lastId = 0;
  #snapshotChunks: string[] | undefined;

  private constructor(socket: WebSocket) {
    this.#socket = socket;
    socket.on("message", (data) => {
      const reply = JSON.parse(String(data));
      if (reply.method === "HeapProfiler.addHeapSnapshotChunk") this.#snapshotChunks?.push(reply.params.chunk);
      this.#waiting.get(reply.id)?.(reply);
      this.#waiting.delete(reply.id);
    });
  }

  static async connect(port: number): Promise<Inspector> {
    const socket = new WebSocket(`ws://127.0.0.1:${port}/core:user:bridgenet`, { origin: "http://localhost" });
    await once(socket, "open");
    return new Inspector(socket);
  }

  call<Answer>(method: string, params = {}): Promise<Answer> {
    const id = ++this.#lastId;
    this.#socket.send(JSON.stringify({ id, method, params }));
    return new Promise((resolve, reject) => {
      this.#waiting.set(id, ({ result, error }) =>
        error ? reject(new Error(error.message)) : resolve(result as Answer),
      );
    });
  }

  /** What is still reachable, typed arrays included. Taking a snapshot is the way to make workerd collect garbage. */
  async liveBytes(): Promise<number> {
    await this.call("HeapProfiler.takeHeapSnapshot");
    const usage = await this.call<{ usedSize: number; backingStorageSize: number }>("Runtime.getHeapUsage");
    return usage.usedSize + usage.backingStorageSize;
  }

  /** Collects garbage and returns a heap snapshot as JSON. Take only one at a time. */
  async heapSnapshot(): Promise<string> {
    const chunks: string[] = [];
    this.#snapshotChunks = chunks;
    await this.call("HeapProfiler.takeHeapSnapshot");
    this.#snapshotChunks = undefined;
    return chunks.join("");
  }

  close(): void {
    this.#socket.terminate();
  }
}
