import { fanOut } from "../../../runtime/calls.ts";
import type { Port } from "../../../runtime/port.ts";
import { Records } from "../../../runtime/storage/records.ts";
import type { Acceptor } from "./acceptor.ts";
import type { Peers } from "./peers.ts";
import type { Proposer } from "./proposer.ts";

/** The first copy's delay before it sweeps a slot. The others wait longer, and so seldom have anything left to do. */
export const sweepAfterMs = 30_000;
const retryMsMax = 3_600_000;
const sweepsPerAlarmMax = 48;
const keysPerAlarmMax = 1000;
/** The pause after a pass that took several alarms, since such a pass does not know when the next slot is due. */
const longPassPauseMs = 120_000;
/** The last key looked at, stored only while a pass is unfinished. */
const cursorKey = "sweep";

/** Garbage-collects the slots that hold no value, and erases the object once it has no slots left. */
export class Sweeper {
  readonly #port: Port;
  readonly #records: Records;
  readonly #acceptor: Acceptor;
  readonly #peers: Peers;
  readonly #proposer: Proposer;

  constructor(port: Port, acceptor: Acceptor, peers: Peers, proposer: Proposer) {
    this.#port = port;
    this.#records = new Records(port.store);
    this.#acceptor = acceptor;
    this.#peers = peers;
    this.#proposer = proposer;
  }

  /** Looks at one page of the vacant slots, and has the next alarm go on from there. */
  async alarm(): Promise<void> {
    const [port, acceptor, now] = [this.#port, this.#acceptor, this.#port.now()];
    const after = this.#records.get<string>(cursorKey);
    const keys = acceptor.vacantKeys({ after: after ?? "", limit: keysPerAlarmMax });
    const due: string[] = [];
    let [last, nextDueAt] = ["", Number.POSITIVE_INFINITY];
    for (const key of keys) {
      if (due.length === sweepsPerAlarmMax) break;
      last = key;
      const vacancy = acceptor.vacancy(key)!;
      if (vacancy.dueAt > now) nextDueAt = Math.min(nextDueAt, vacancy.dueAt);
      else if (vacancy.released) acceptor.forget(key);
      else {
        // The wait doubles for as long as a host stays cut.
        const retryMs = Math.min(retryMsMax, Math.max(sweepAfterMs, now - vacancy.since));
        acceptor.schedule(key, { ...vacancy, dueAt: now + retryMs });
        due.push(key);
      }
    }
    if (acceptor.keys({ after: "", limit: 1 }).length === 0 && this.#proposer.idle) return port.erase();

    const more = acceptor.vacantKeys({ after: last || (after ?? ""), limit: 1 }).length > 0;
    if (more) this.#records.add(cursorKey, last);
    else if (after !== undefined) this.#records.delete(cursorKey);
    // Passes are spaced out, so that a slot is looked at only a few times however many there are.
    if (more) port.wakeBy(now + sweepAfterMs);
    else if (after === undefined) port.wakeBy(Math.max(nextDueAt, now + sweepAfterMs));
    else if (acceptor.vacantKeys({ after: "", limit: 1 }).length > 0) port.wakeBy(now + longPassPauseMs);

    await fanOut(due, async (key) => {
      if ((await this.#spread(key)) === "outdated" && (await this.#proposer.propose(key)).ok) await this.#spread(key);
    });
    if (more && due.every((key) => acceptor.vacancy(key)?.released !== false)) port.wakeBy(port.now());
  }

  /**
   * Has both peers accept this copy's proposal and then releases it, so no copy keeps an older value to bring back.
   * This runs outside the proposer's queue, so that an unreachable host holds up nothing else.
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
