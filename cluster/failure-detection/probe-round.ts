import type { ReplicaProtocol } from "../../core/protocol/messages/replication.ts";
import { hostIn, regionName } from "../../core/protocol/names.ts";
import { callDeadlineMs, type Port } from "../../runtime/port.ts";

export type ProbeReply = ReturnType<ReplicaProtocol["probe"]>;

/** How long a probe may wait in the primary's queue. The platform refuses a call as `overloaded` well before that. */
const probeDeadlineMs = 60_000;
/** A call that is queued does not fail. One failure may be a lost message or a restart, but this many are not. */
const failuresMax = 2;

/**
 * The probes of one suspicion, and what they show. An overloaded primary is as silent as a lost one, since probes wait
 * behind its work. A _witness_ tells them apart: the region object of the primary's host, which has no such queue.
 */
export class ProbeRound {
  /** `gone` means that the object is not the primary, as far as it knows. */
  verdict: "alive" | "unwanted" | "gone" | undefined;
  /** Whether the primary answered only after the next probe was due, or was refused as overloaded. */
  slow = false;
  readonly #port: Port;
  readonly #witness: string;
  readonly #probe: (deadlineMs: number) => Promise<ProbeReply>;
  #sent = 0;
  #failures = 0;
  #hostSeenAt = Number.NEGATIVE_INFINITY;
  #askingWitness = false;
  #endPause = () => {};

  constructor(port: Port, primary: string, probe: (deadlineMs: number) => Promise<ProbeReply>) {
    this.#port = port;
    this.#witness = regionName(hostIn(primary)!);
    this.#probe = probe;
  }

  /** Whether the probes seem to be waiting in the primary's queue: they are still open, and its host is up. */
  get queued(): boolean {
    const hostIsUp = this.#port.now() < this.#hostSeenAt + callDeadlineMs;
    return this.verdict === undefined && hostIsUp && this.#failures < failuresMax;
  }

  /** Notes a sign that the primary's host is up. */
  hostSeen(): void {
    this.#hostSeenAt = this.#port.now();
  }

  /** Sends a probe, and waits for `pauseMs` or a verdict. Earlier probes stay open, since a slow primary is alive. */
  send(pauseMs: number): Promise<void> {
    const port = this.#port;
    if (this.#sent > 0 && !this.#askingWitness) port.background(this.#askWitness());
    port.background(this.#sendProbe(++this.#sent));
    return new Promise((resolve) => {
      this.#endPause = resolve;
      port.background(port.sleep(pauseMs).then(resolve));
    });
  }

  async #sendProbe(number: number): Promise<void> {
    const reply = await this.#probe(probeDeadlineMs);
    if (!reply.ok && reply.code === "unreachable") return void this.#failures++;
    this.slow ||= number < this.#sent || (!reply.ok && reply.code === "overloaded");
    if (reply.ok) this.verdict = reply.wanted ? "alive" : "unwanted";
    else this.verdict ??= reply.code === "gone" ? "gone" : "alive";
    this.#endPause();
  }

  async #askWitness(): Promise<void> {
    this.#askingWitness = true;
    const reply = await this.#port.call("region", this.#witness, "echo", {});
    this.#askingWitness = false;
    if (reply.ok || reply.code === "overloaded") this.hostSeen();
  }
}
