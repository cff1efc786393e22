import type { Port } from "../../port.ts";
import { fanOut } from "../calls.ts";
import type { Acceptor } from "./acceptor.ts";
import type { Peers } from "./peers.ts";
import type { Proposer } from "./proposer.ts";

/** For the first copy. Each of the others waits longer, and so seldom has anything left to do. */
export const sweepAfterMs = 30_000;
const retryMsMax = 3_600_000;
const sweepsPerAlarmMax = 48;

/** Frees the slots that hold no value, and at last the object. */
export class Sweeper {
  readonly #port: Port;
  readonly #acceptor: Acceptor;
  readonly #peers: Peers;
  readonly #proposer: Proposer;

  constructor(port: Port, acceptor: Acceptor, peers: Peers, proposer: Proposer) {
    this.#port = port;
    this.#acceptor = acceptor;
    this.#peers = peers;
    this.#proposer = proposer;
  }

  async alarm(): Promise<void> {
    const acceptor = this.#acceptor;
    const now = this.#port.now();
    const due: string[] = [];
    for (const key of acceptor.vacantKeys()) {
      const vacancy = acceptor.vacancy(key)!;
      if (vacancy.dueAt > now) this.#port.wakeBy(vacancy.dueAt);
      else if (vacancy.released) acceptor.forget(key);
      else if (due.length === sweepsPerAlarmMax) this.#port.wakeBy(now + sweepAfterMs);
      else {
        // The wait doubles for as long as a host stays cut.
        const retryMs = Math.min(retryMsMax, Math.max(sweepAfterMs, now - vacancy.since));
        acceptor.schedule(key, { ...vacancy, dueAt: now + retryMs });
        due.push(key);
      }
    }
    if (acceptor.keys("", 1).length === 0 && this.#proposer.idle) return this.#port.erase();
    await fanOut(due, async (key) => {
      if ((await this.#spread(key)) === "outdated" && (await this.#proposer.propose(key)).ok) await this.#spread(key);
    });
  }

  /**
   * Has both peers accept what this copy has, and then releases it: none is left with an older value to bring back.
   * This is no part of a round, so that a cut host holds up nothing else.
   */
  async #spread(key: string): Promise<"outdated" | undefined> {
    if (this.#acceptor.vacancy(key)?.released !== false) return;
    const { ballot, held } = this.#acceptor.accepted(key);
    if (ballot !== this.#acceptor.promised(key)) return "outdated";
    const votes = await this.#peers.both("accept", { key, ballot, held });
    if (votes.some((vote) => vote.ok && vote.promised !== ballot)) return "outdated";
    if (!votes.every((vote) => vote.ok)) return;
    this.#acceptor.release(key, ballot);
    await this.#peers.both("release", { key, ballot });
    return;
  }
}
