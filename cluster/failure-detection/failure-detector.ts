import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { idOf } from "../../core/protocol/names.ts";
import { never } from "../../core/protocol/time.ts";
import { OneAtATime } from "../../runtime/one-at-a-time.ts";
import type { Port } from "../../runtime/port.ts";
import { refreshDirectory } from "../directory/editor.ts";

/** A primary is given up when this many probes, this far apart, are all still unanswered. */
const probes = { count: 4, everyMs: 900 } as const;
/** Each replica waits this many more than the one before it, so that the first that is alive claims first. */
const probesPerRank = 2;
/** After a claim that came to nothing: this, and twice as long each time. */
const retry = { ms: 2000, msMax: 60_000 } as const;

export interface MonitoringReplica {
  readonly directory: Directory;
  adopt(directory: Directory): void;
  /** Undefined once this is no replica any more. `rank` counts those that may claim before it. */
  readonly primary: { role: "cell" | "rendezvous"; name: string; rank: number } | undefined;
  /** The primary is alive, and has no use for this replica. */
  resign(): Promise<unknown>;
  claim(): Promise<unknown>;
}

/**
 * A replica's watch over its primary. Alarms can be a minute late, so a missed heartbeat proves nothing: it only makes
 * the replica probe, and the replica claims when the probes fail.
 */
export class FailureDetector {
  readonly #port: Port;
  readonly #replica: MonitoringReplica;
  #expectedBy: number;
  #retryMs: number = retry.ms;
  /** Whether anyone else has found the primary silent, or it has sent no heartbeat since the probes began. */
  #evidence = { reported: false, silent: false };
  readonly #detection = new OneAtATime();

  constructor(port: Port, replica: MonitoringReplica, expectedBy: number) {
    this.#port = port;
    this.#replica = replica;
    this.#expectedBy = expectedBy;
  }

  expectHeartbeat(withinMs: number | null): void {
    this.#expectedBy = withinMs === null ? never : this.#port.now() + withinMs;
    this.#retryMs = retry.ms;
    this.#evidence.silent = false;
    this.#port.wakeBy(this.#expectedBy);
  }

  alarm(): void {
    const now = this.#port.now();
    if (now >= this.#expectedBy) this.#port.background(this.suspect({ reported: false }));
    this.#port.wakeBy(this.#detection.busy ? Math.max(this.#expectedBy, now + retry.ms) : this.#expectedBy);
  }

  /** Returns once the primary has answered, or this has claimed, with success or not. */
  suspect({ reported = true } = {}): Promise<void> {
    this.#evidence.reported ||= reported;
    return this.#detection.run(async () => {
      this.#evidence = { reported, silent: true };
      // Whatever becomes of it, something will look again.
      this.#expectedBy = this.#port.now() + probes.count * probes.everyMs + this.#retryMs;
      this.#retryMs = Math.min(retry.msMax, 2 * this.#retryMs);
      this.#port.wakeBy(this.#expectedBy);
      await this.#detect();
      this.#port.wakeBy(Math.max(this.#expectedBy, this.#port.now() + retry.ms));
    });
  }

  async #detect(): Promise<void> {
    const [port, replica] = [this.#port, this.#replica];
    const { primary } = replica;
    if (!primary) return;
    let verdict: "alive" | "unwanted" | "gone" | undefined;
    const probe = async () => {
      const request = { replica: idOf(port.name), directoryVersion: replica.directory.version };
      // Each may take its time: a primary that is only slow is alive.
      const answered = port.call(primary.role, primary.name, "probe", request).then((reply) => {
        if (reply.ok) this.expectHeartbeat(reply.withinMs);
        if (reply.ok) verdict = reply.wanted ? "alive" : "unwanted";
        else if (reply.code !== "unreachable") verdict ??= reply.code === "gone" ? "gone" : "alive";
      });
      const pause = port.sleep(probes.everyMs);
      port.background(Promise.all([answered, pause]));
      await Promise.race([pause, answered.then(() => (verdict === undefined ? pause : undefined))]);
    };
    for (let sent = 1; verdict === undefined && sent < probes.count + probesPerRank * primary.rank; sent++)
      await probe();
    if (verdict === "alive") return;
    if (verdict === "unwanted") return void (await replica.resign());

    // The last probe follows a word with the directory, in case it was this replica that had been cut off.
    if (!(await refreshDirectory(port, replica)) || verdict !== undefined || replica.primary?.name !== primary.name)
      return;
    await probe();
    const hasEvidence = this.#evidence.reported || this.#evidence.silent;
    if (verdict === undefined && hasEvidence && replica.primary?.name === primary.name) await replica.claim();
  }
}
