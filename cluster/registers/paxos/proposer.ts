import type { Ballot, TaggedValue } from "../../../core/protocol/messages/register.ts";
import { type Refusal, unreachable } from "../../../core/protocol/messages/reply.ts";
import type { Port } from "../../../runtime/port.ts";
import { requestDeadlineMs } from "../hedge.ts";
import type { Acceptor } from "./acceptor.ts";
import { ballotAt, copyOf, timeOf } from "./ballots.ts";
import type { Peers } from "./peers.ts";
import { Referral } from "./referral.ts";

/** Each lost round puts the next ballot this far ahead of the clock, so that a busy rival cannot win every time. */
const leadMs = 250;

/** A change runs again after a lost round, perhaps on its own earlier result. */
export type Change = (held: TaggedValue | null) => TaggedValue | null;
/** `after` is the value just after one change, and `last` the value after all the changes of its round. */
export type Outcome = { ok: true; after: TaggedValue | null; last: TaggedValue | null } | Refusal;

interface Waiter {
  change: Change;
  since: number;
  settle(outcome: Outcome): void;
  /** Set if the request can be referred to another copy. */
  withdraw?: () => void;
}

/** Runs CASPaxos rounds: one at a time for a key, each with every change that is waiting. */
export class Proposer {
  readonly referral: Referral;
  readonly #port: Port;
  readonly #acceptor: Acceptor;
  readonly #peers: Peers;
  /** A key is present for as long as its rounds are running. */
  readonly #queues = new Map<string, Waiter[]>();
  /** The last round that this copy accepted in, and whether a peer did too. */
  #lastVote: { key: string; ballot: Ballot; chosen: Promise<boolean> } | undefined;

  constructor(port: Port, acceptor: Acceptor, peers: Peers) {
    this.#port = port;
    this.#acceptor = acceptor;
    this.#peers = peers;
    this.referral = new Referral(port);
  }

  get idle(): boolean {
    return this.#queues.size === 0;
  }

  /** Whether this ballot's value is chosen, once its round ends. Undefined unless that is this copy's last round. */
  chose(key: string, ballot: Ballot): Promise<boolean> | undefined {
    const last = this.#lastVote;
    return last?.key === key && last.ballot === ballot ? last.chosen : undefined;
  }

  /** After a refusal the change may have been made, or may yet be. */
  propose(key: string, change: Change = (held) => held): Promise<Outcome> {
    return new Promise((settle) => this.#enqueue(key, { change, since: this.#port.now(), settle }));
  }

  /** As `propose`, but undefined if the caller should refer the change. Then too it may have been made, or yet be. */
  async offer(key: string, change: Change): Promise<Outcome | undefined> {
    if (this.referral.open) return undefined;
    return new Promise((settle) => {
      this.#enqueue(key, { change, since: this.#port.now(), settle, withdraw: () => settle(undefined) });
    });
  }

  #enqueue(key: string, waiter: Waiter): void {
    const running = this.#queues.get(key);
    if (running) return void running.push(waiter);
    const queue = [waiter];
    this.#queues.set(key, queue);
    this.#port.background(this.#drain(key, queue));
  }

  async #drain(key: string, queue: Waiter[]): Promise<void> {
    const port = this.#port;
    for (let losses = 0, rival = 0; queue.length > 0; ) {
      const startedAt = port.now();
      // Above this copy's own stored promise, and so never used twice, even across a restart.
      const beaten = Math.max(rival, this.#acceptor.promised(key));
      const ballot = ballotAt(Math.max(startedAt + Math.min(losses, 8) * leadMs, timeOf(beaten) + 1), this.#peers.own);
      rival = await this.#round(key, ballot, queue);
      losses = rival > 0 ? losses + 1 : 0;
      const roundMs = port.now() - startedAt;
      const outranked = rival > 0 && copyOf(rival) < this.#peers.own;
      if (outranked) {
        this.referral.lostTo(copyOf(rival), roundMs);
        for (const waiter of queue.splice(0)) {
          if (waiter.withdraw) waiter.withdraw();
          else queue.push(waiter);
        }
      }
      // The backoff scales with how long calls take just now, so that the winner has time to finish.
      const pauseMs = (roundMs + 10) * (outranked ? 4 : Math.min(losses - 1, 4));
      if (losses > 0 && queue.length > 0) await port.sleep(pauseMs * port.random());
      while (queue[0] && port.now() - queue[0].since > requestDeadlineMs) queue.shift()!.settle(unreachable);
    }
    this.#queues.delete(key);
  }

  /** Settles the front of the queue and returns 0, or returns the ballot that it lost to. */
  async #round(key: string, ballot: Ballot, queue: Waiter[]): Promise<Ballot> {
    const acceptor = this.#acceptor;
    const refuse = (count: number, refusal: Refusal) => {
      for (const waiter of queue.splice(0, count)) waiter.settle(refusal);
      return 0;
    };
    const waiting = queue.length;
    acceptor.prepare(key, ballot);
    const own = acceptor.accepted(key);
    const promise = await this.#peers.either("prepare", { key, ballot, accepted: own.ballot });
    if (!promise.ok) return refuse(waiting, promise);
    if (promise.promised !== ballot) return promise.promised;

    // Changes queued since the prepare may join: both accepts follow them, and fail if a later value was chosen.
    let { held } = promise.later ?? own;
    const afters = queue.map(({ change }) => {
      held = change(held);
      return held;
    });
    const promised = acceptor.accept(key, { ballot, held });
    if (promised !== ballot) return promised;
    const voting = this.#peers.accept({ key, ballot, held });
    const chosen = voting.then(
      (vote) => vote.ok && vote.promised === ballot,
      () => false,
    );
    this.#lastVote = { key, ballot, chosen };
    const vote = await voting;
    if (!vote.ok) return refuse(afters.length, vote);
    if (vote.promised !== ballot) return vote.promised;
    for (const [index, waiter] of queue.splice(0, afters.length).entries()) {
      waiter.settle({ ok: true, after: afters[index] ?? null, last: held });
    }
    return 0;
  }
}
