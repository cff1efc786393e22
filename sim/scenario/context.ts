import { ok } from "node:assert";
import { Failure } from "../../cluster/errors.ts";
import type { Settings } from "../../core/protocol/metadata/settings.ts";
import type { Tunables } from "../../core/protocol/tunables.ts";
import { Deletions } from "../checkers/deletions.ts";
import { Lateness } from "../checkers/lateness.ts";
import type { Sent } from "../checkers/sent.ts";
import { Cluster } from "../platform/cluster.ts";
import type { Random } from "../platform/random.ts";
import { SimulatedWorker } from "../platform/worker.ts";

const startMs = Date.UTC(2026, 0, 1);

/** Overrides for what the seed would pick. */
export interface ContextOptions {
  durationMs?: number;
  settings?: Partial<Settings>;
  tunables?: Partial<Tunables>;
}

/** So small that a run of a minute forgets identities, drops panes, and writes, compacts and sweeps many files. */
function smallTunables(random: Random): Partial<Tunables> {
  return {
    identityMs: random.pick([2000, 10_000, 60_000]),
    segmentBytes: random.pick([4000, 1_000_000]),
    segmentEntries: random.pick([3, 20, 1000]),
    segmentMs: random.pick([3000, 20_000, 3_600_000]),
    compactAfterMs: random.pick([0, 5000, 30_000]),
    fileReadings: random.pick([40, 150, 10_000]),
    taskReadings: random.pick([30, 300, 10_000]),
    graceMs: random.pick([120_000, 3_600_000]),
    paneMs: random.pick([1000, 20_000, 3_600_000]),
    ...(random.chance(0.3) && { historyBytes: 20_000, historyFileBytes: 4000 }),
    recallWindows: random.pick([3, 1000]),
  };
}

/** What all parts of one scenario share: the cluster, the stream, and the time at which traffic and faults stop. */
export class ScenarioContext {
  readonly stream = "fleet";
  readonly cluster: Cluster;
  readonly random: Random;
  /** When traffic and faults stop. Infinite until `begin` is called. */
  endMs = Number.POSITIVE_INFINITY;
  readonly settings: Settings & { maxGroups: number };
  readonly sent: Sent[] = [];
  readonly lateness: Lateness;
  readonly deletions = new Deletions();
  /** Where the backlogs start. All senders share it, so that their old readings meet in the same windows. */
  readonly backlogAt: number;
  readonly #durationMs: number;
  readonly #workers: SimulatedWorker[];

  constructor(seed: number, options: ContextOptions = {}) {
    this.cluster = new Cluster(seed, startMs);
    const { random } = this.cluster;
    this.random = random;
    this.#workers = [new SimulatedWorker(this.cluster), new SimulatedWorker(this.cluster)];
    this.#durationMs = options.durationMs ?? random.pick([15, 30, 50, 90]) * 1000;
    if (random.chance(0.5)) this.cluster.spreadOverTheWorld();
    const grows = random.chance(0.75);
    this.settings = {
      clock: random.chance(0.8) ? "wall" : "manual",
      wait: random.pick(["0s", "1s", "15s"]),
      ...(random.chance(0.25) && { lateness: random.pick(["5s", "1m", "10m"]) }),
      epoch: random.pick(grows ? ["100ms", "200ms", "500ms"] : ["100ms", "1s", "3s", "15s"]),
      dedupe: random.chance(0.85),
      maxGroups: random.pick([2, 5, 10_000]),
      replicas: random.pick([0, 1, 1, 1, 2]),
      replicaPlacement: random.pick(["near", "near", "far"]),
      placement: random.pick(["delay", "delay", "load"]),
      ...(grows && { cellCapacity: random.pick([3, 6, 15]) }),
      ...options.settings,
    };
    this.lateness = new Lateness(this.settings);
    Object.assign(this.cluster.tunables, options.tunables ?? (random.chance(0.85) && smallTunables(random)));
    // A manual clock publishes every empty window since its first reading, so its backlog is short.
    this.backlogAt = startMs - random.pick(this.settings.clock === "wall" ? [4, 30, 360, 500_000] : [4]) * 60_000;
  }

  /** A random one of the Worker isolates. Each has its own cached copy of the directory. */
  get worker(): SimulatedWorker {
    return this.random.pick(this.#workers);
  }

  get now(): number {
    return this.cluster.scheduler.now;
  }

  get over(): boolean {
    return this.now >= this.endMs;
  }

  /** Starts the run's clock. Call it after setup, which with worldwide latencies can take as long as a short run. */
  begin(): void {
    this.endMs = this.now + this.#durationMs;
  }

  pause(mostMs: number): Promise<void> {
    return this.cluster.scheduler.sleep(this.random.between(0, mostMs));
  }

  /** Retries a request after any 429 or 503, as a user would. With `once`, returns undefined instead of retrying. */
  async withRetries<Value>(request: () => Promise<Value>, { once = false } = {}): Promise<Value | undefined> {
    for (;;) {
      try {
        return await request();
      } catch (error) {
        if (!(error instanceof Failure) || (error.status !== 429 && error.status !== 503)) throw error;
        // An overloaded stream keeps refusing until its senders have worked through their backlog.
        ok(
          this.now < this.endMs + (error.status === 429 ? 1_200_000 : 165_000),
          `Still refused long after healing: ${error.message}`,
        );
        if (once) return undefined;
        await this.pause(error.status === 429 ? 10_000 : 2000);
      }
    }
  }
}
