import type { ReplicaProtocol } from "../../core/protocol/messages/replication.ts";
import { never } from "../../core/protocol/time.ts";
import { OneAtATime } from "../../runtime/one-at-a-time.ts";
import type { Port } from "../../runtime/port.ts";

/** A primary is declared dead when this many probes, this far apart, are all still unanswered. */
const probes = { count: 4, everyMs: 900 } as const;
/** Each replica sends this many more probes than the one ranked before it, so the first live replica claims first. */
const probesPerRank = 2;
/** The backoff after a failed claim, which doubles each time. */
const retry = { ms: 2000, msMax: 60_000 } as const;

export interface MonitoringReplica {
  /** Undefined once this object is no longer a replica. `rank` counts the replicas that may claim before it. */
  readonly primary: { name: string; rank: number } | undefined;
  /** Makes one call to the primary of this name. */
  probe(name: string): Promise<ReturnType<ReplicaProtocol["probe"]>>;
  /** Reads who the primary is from the register that says so. False if that is out of reach. */
  refresh(): Promise<boolean>;
  /** Called when the primary is alive and no longer needs this replica. */
  resign(): Promise<unknown>;
  claim(): Promise<unknown>;
}

/**
 * Detects, on a replica, that its primary has failed. Alarms can be a minute late, so a missed heartbeat proves
 * nothing: it only makes the replica probe, and the replica claims the primary's place when the probes fail.
 */
export class FailureDetector {
  readonly #port: Port;
  readonly #replica: MonitoringReplica;
  #expectedBy: number;
  #retryMs: number = retry.ms;
  /** `reported`: a caller could not reach the primary. `silent`: no heartbeat has come since the probes began. */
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

  /** Returns once the primary has answered, or this replica has tried to take over. */
  suspect({ reported = true } = {}): Promise<void> {
    this.#evidence.reported ||= reported;
    return this.#detection.run(async () => {
      this.#evidence = { reported, silent: true };
      // Set the alarm first, so that the check is repeated however this one ends.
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
      // An earlier probe stays open while the next is sent, since a primary that is only slow is alive.
      const answered = replica.probe(primary.name).then((reply) => {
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

    // Reach the directory before the last probe, in case it was this replica that was cut off.
    if (!(await replica.refresh()) || verdict !== undefined || replica.primary?.name !== primary.name) return;
    await probe();
    const hasEvidence = this.#evidence.reported || this.#evidence.silent;
    if (verdict === undefined && hasEvidence && replica.primary?.name === primary.name) await replica.claim();
  }
}
