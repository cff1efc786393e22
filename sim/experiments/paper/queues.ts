import { Batch } from "../../../core/batch/batch.ts";
import type { IngestCall } from "../../../core/protocol/messages/messages.ts";
import { hostIn } from "../../../core/protocol/names.ts";
import type { Host } from "../../../core/protocol/regions.ts";
import type { Cluster } from "../../platform/cluster.ts";
import type { Message } from "../../platform/message.ts";

/** Readings a second. */
export const cellCapacity = 100;
/** A core can serve twice `cellCapacity`, the same margin that the product keeps below the platform's call rate. */
const readingMs = 1000 / (2 * cellCapacity);
const callMs = 1;

/** Runs a limited number of jobs at once, in the order that they arrived. */
class Semaphore {
  #free: number;
  readonly #waiting: (() => void)[] = [];

  constructor(permits: number) {
    this.#free = permits;
  }

  /** `job` must call `release` when it is done. */
  acquire(job: () => void): void {
    if (this.#free === 0) return void this.#waiting.push(job);
    this.#free--;
    job();
  }

  release(): void {
    const next = this.#waiting.shift();
    if (next) next();
    else this.#free++;
  }
}

function serviceMsOf({ envelope }: Message): number {
  const batch = envelope.method === "ingest" ? (envelope.request as IngestCall).batch : null;
  return callMs + (batch ? readingMs * new Batch(batch).count : 0);
}

/** Makes each object serve one call at a time, occupying one of its host's cores while it does. */
export function queueAtHosts(cluster: Cluster, coresOf: (host: Host) => number): void {
  const semaphores = new Map<string, Semaphore>();
  const semaphoreOf = (name: string, permits: number) =>
    semaphores.get(name) ?? semaphores.set(name, new Semaphore(permits)).get(name)!;
  cluster.queue = (message, served) => {
    const host = hostIn(message.name)!;
    const [thread, cores] = [semaphoreOf(message.name, 1), semaphoreOf(host, coresOf(host))];
    const finish = () => {
      cores.release();
      thread.release();
      served();
    };
    thread.acquire(() => cores.acquire(() => cluster.scheduler.after(serviceMsOf(message), finish)));
  };
}
