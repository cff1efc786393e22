import { done, type Reply, unreachable } from "../../core/protocol/messages/reply.ts";
import type { Bucket } from "../../runtime/port.ts";
import type { FaultKind, Faults } from "./faults.ts";
import type { Random } from "./random.ts";
import type { Scheduler } from "./scheduler.ts";

const deadlineMs = 20_000;
const keysPerCallMax = 1000;

interface Surroundings {
  readonly random: Random;
  readonly scheduler: Scheduler;
  readonly faults: Faults;
  readonly bugs: string[];
  strikes(fault: FaultKind): boolean;
}

/** Starts an operation once the caller's turn has committed, and resumes the caller with its outcome. */
type Awaiting = <Value>(start: (settle: (value: Value) => void) => void) => Promise<Value>;

/** Simulates R2: strongly consistent, but an operation may fail, run without an answer, or run after its deadline. */
export class SimulatedBucket {
  readonly files = new Map<string, Uint8Array>();
  /** While it is set, every operation fails. */
  down = false;
  /** What the platform bills. A list counts as a write, and deletes are free. */
  readonly counts = { writes: 0, reads: 0, bytesRead: 0 };
  readonly #cluster: Surroundings;

  constructor(cluster: Surroundings) {
    this.#cluster = cluster;
  }

  get bytes(): number {
    return [...this.files.values()].reduce((sum, { length }) => sum + length, 0);
  }

  /** The bucket as one object sees it. */
  bindingFor(awaiting: Awaiting): Bucket {
    const { files, counts } = this;
    const { bugs } = this.#cluster;
    const run = <Answer>(work: () => Answer) => awaiting<Reply<Answer>>((settle) => this.#run(work, settle));
    return {
      put: (key, bytes) => {
        const copy = new Uint8Array(bytes);
        return run(() => {
          if (files.has(key)) bugs.push(`${key} was written twice.`);
          files.set(key, copy);
          counts.writes++;
        });
      },
      get: (key, range) =>
        run(() => {
          const bytes = files.get(key)?.slice(range?.offset, range && range.offset + range.length) ?? null;
          counts.reads++;
          counts.bytesRead += bytes?.length ?? 0;
          return { bytes };
        }),
      delete: (keys) =>
        run(() => {
          if (keys.length > keysPerCallMax) bugs.push(`${keys.length} files were deleted in one call.`);
          for (const key of keys) files.delete(key);
        }),
      list: (prefix, after = "") =>
        run(() => {
          const keys = [...files.keys()].filter((key) => key.startsWith(prefix) && key > after).sort();
          counts.writes++;
          return { keys: keys.slice(0, keysPerCallMax), more: keys.length > keysPerCallMax };
        }),
    };
  }

  #run<Answer>(work: () => Answer, settle: (reply: Reply<Answer>) => void): void {
    const cluster = this.#cluster;
    const { random, scheduler } = cluster;
    const delayMs = cluster.strikes("delay") ? random.between(0, cluster.faults.delayMsMax) : 0;
    const latencyMs = random.between(5, 60) + delayMs;
    const fails = this.down || cluster.strikes("bucketFailure");
    const runs = !fails || (!this.down && random.chance(0.5));
    const answers = !fails && latencyMs < deadlineMs;
    if (!answers) scheduler.after(random.pick([10, deadlineMs]), () => settle(unreachable));
    if (!runs) return;
    scheduler.after(latencyMs, () => {
      const answer = work();
      if (answers) settle({ ...done, ...answer });
    });
  }
}
