import { never } from "../../core/protocol/time.ts";
import { OneAtATime } from "../../runtime/one-at-a-time.ts";
import type { Port } from "../../runtime/port.ts";
import { type ProbeReply, ProbeRound } from "./probe-round.ts";

/** A primary is declared dead when this many probes, this far apart, are all still unanswered, and are not queued. */
const probes = { count: 4, everyMs: 900 } as const;
/** Each replica sends this many more probes than the one ranked before it, so the first live replica claims first. */
const probesPerRank = 2;
/** While probes are queued, the pause between them doubles up to this, so that they add little to the queue. */
const queuedPauseMsMax = 4000;
/** How long a caller's suspicion waits for probes that are queued. Well within the caller's deadline. */
const queuedWaitMs = 8000;
/** The backoff after a failed claim, which doubles each time. */
const retry = { ms: 2000, msMax: 60_000 } as const;

export interface MonitoringReplica {
  /** Undefined once this object is no longer a replica. `rank` counts the replicas that may claim before it. */
  readonly primary: { name: string; rank: number } | undefined;
  /** Makes one call to the primary of this name. */
  probe(name: string, deadlineMs: number): Promise<ProbeReply>;
  /** Reads who the primary is from the register that says so. False if that is out of reach. */
  refresh(): Promise<boolean>;
  /** Called when the primary is alive and no longer needs this replica. */
  resign(): Promise<unknown>;
  claim(): Promise<unknown>;
}

/**
 * Detects, on a replica, that its primary has failed. Alarms can be a minute late, so a missed heartbeat proves
 * nothing: it only makes the replica probe, and the replica claims the primary's place when the probes fail.
 * It waits for a primary that is only overloaded.
 */
export class FailureDetector {
  readonly #port: Port;
  readonly #replica: MonitoringReplica;
  #expectedBy: number;
  #retryMs: number = retry.ms;
  /** `reported`: a caller could not reach the primary. `silent`: no heartbeat has come since the probes began. */
  #evidence = { reported: false, silent: false };
  readonly #detection = new OneAtATime();
  /** The current or the last round of probes. */
  #round: ProbeRound | undefined;

  constructor(port: Port, replica: MonitoringReplica, expectedBy: number) {
    this.#port = port;
    this.#replica = replica;
    this.#expectedBy = expectedBy;
  }

  /** Whether the last probes found the primary alive but behind with its calls. */
  get primaryIsBusy(): boolean {
    return this.#round !== undefined && (this.#round.slow || this.#round.queued);
  }

  expectHeartbeat(withinMs: number | null): void {
    this.#expectedBy = withinMs === null ? never : this.#port.now() + withinMs;
    this.#retryMs = retry.ms;
    this.#evidence.silent = false;
    this.#round?.hostSeen();
    this.#port.wakeBy(this.#expectedBy);
  }

  alarm(): void {
    const now = this.#port.now();
    if (now >= this.#expectedBy) this.#port.background(this.#check({ reported: false }));
    this.#port.wakeBy(this.#detection.busy ? Math.max(this.#expectedBy, now + retry.ms) : this.#expectedBy);
  }

  /** For a caller that gets no answer. Returns once the primary has answered or proved busy, or after a claim. */
  async suspect(): Promise<void> {
    const check = this.#check({ reported: true });
    this.#port.background(check);
    await Promise.race([check, this.#port.sleep(queuedWaitMs)]);
    if (!this.#round?.queued) await check;
  }

  #check({ reported }: { reported: boolean }): Promise<void> {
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
    const round = new ProbeRound(port, primary.name, async (deadlineMs) => {
      const reply = await replica.probe(primary.name, deadlineMs);
      if (reply.ok) this.expectHeartbeat(reply.withinMs);
      return reply;
    });
    this.#round = round;
    const isSilent = () => round.verdict === undefined && replica.primary?.name === primary.name;
    for (let sent = 2; isSilent() && sent < probes.count + probesPerRank * primary.rank; sent++)
      await round.send(probes.everyMs);

    while (isSilent()) {
      // Reach the directory before the last probe, in case it was this replica that was cut off.
      const [reached] = await Promise.all([replica.refresh(), round.send(probes.everyMs)]);
      if (!reached && isSilent()) return;
      if (isSilent()) await round.send(probes.everyMs);
      if (!round.queued) break;
      for (let pauseMs: number = probes.everyMs; isSilent() && round.queued; pauseMs *= 2)
        await round.send(Math.min(pauseMs, queuedPauseMsMax));
    }

    if (round.verdict === "unwanted") await replica.resign();
    else if (round.verdict === "gone") await replica.refresh();
    else if (isSilent() && (this.#evidence.reported || this.#evidence.silent)) await replica.claim();
  }
}
