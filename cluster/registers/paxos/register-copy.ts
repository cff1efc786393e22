import type { ReplyOf, RequestOf } from "../../../core/protocol/messages/messages.ts";
import type {
  CopyState,
  KeyRead,
  RegisterProtocol,
  Swap,
  TaggedValue,
} from "../../../core/protocol/messages/register.ts";
import { done, type Reply } from "../../../core/protocol/messages/reply.ts";
import { copyName } from "../../../core/protocol/names.ts";
import type { Port } from "../../../runtime/port.ts";
import { Acceptor } from "./acceptor.ts";
import { agree, staleAfterMs } from "./ballots.ts";
import { Peers, type RegisterRole } from "./peers.ts";
import { type Change, type Outcome, Proposer } from "./proposer.ts";
import { Sweeper, sweepAfterMs } from "./sweeper.ts";

type Request<Method extends keyof RegisterProtocol> = RequestOf<RegisterRole, Method>;
export type HeldReply = Reply<{ held: TaggedValue | null }>;

/** A client's request that takes a Paxos round. */
export interface RoundRequest {
  /** The call as it came, in case it has to be referred to another copy. */
  method: "read" | "swap" | "edit";
  request: RequestOf<"directory", RoundRequest["method"]>;
  key: string;
  change: Change;
  /** Picks what the client is told. */
  answer(outcome: Extract<Outcome, { ok: true }>): TaggedValue | null;
}

/** One of the three CASPaxos replicas of a set of compare-and-swap registers. It does not interpret their values. */
export class RegisterCopy {
  /** Exact counts would cost every read a row. */
  static readonly usagePrecision = "coarseReads";
  protected readonly port: Port;
  protected readonly acceptor: Acceptor;
  protected readonly peers: Peers;
  protected readonly proposer: Proposer;
  readonly #role: RegisterRole;
  readonly #sweeper: Sweeper;

  constructor(port: Port, role: RegisterRole) {
    this.port = port;
    this.#role = role;
    this.peers = new Peers(port, role);
    this.acceptor = new Acceptor(port, sweepAfterMs * (1 + 2 * this.peers.own), role === "catalog");
    this.proposer = new Proposer(port, this.acceptor, this.peers);
    this.#sweeper = new Sweeper(port, this.acceptor, this.peers, this.proposer);
  }

  async read({ key, known, also }: Request<"read">): Promise<ReplyOf<RegisterRole, "read">> {
    const peer = await this.peers.either("peek", { key, ...(also && { also: also.map((other) => other.key) }) });
    if (!peer.ok) return peer;
    if (!also) return this.#readGiven(peer, { key, known });
    const [first, ...rest] = await Promise.all([
      this.#readGiven(peer, { key, known }),
      ...also.map((other, index) => {
        // A copy that runs the previous release answers for one key at a time.
        const peerState = peer.others?.[index];
        return peerState ? this.#readGiven(peerState, other) : this.read(other);
      }),
    ]);
    const others: (TaggedValue | null)[] = [];
    for (const reply of rest) {
      if (!reply.ok) return reply;
      others.push(reply.held);
    }
    return first.ok ? { ...first, others } : first;
  }

  swap(request: Swap): Promise<HeldReply> {
    const { key, expected, next, madeAt } = request;
    const change: Change = (held) => {
      const matches = held ? held.tag === expected : expected === null && this.port.now() - madeAt < staleAfterMs;
      return matches ? next : held;
    };
    const answer: RoundRequest["answer"] = ({ after, last }) =>
      withoutKnownValue(after?.tag === next.tag ? next : last, next.tag);
    return this.serve({ method: "swap", request, key, change, answer });
  }

  peek({ key, also }: Request<"peek">) {
    const others = also?.map((other) => this.acceptor.state(other));
    return { ...done, ...this.acceptor.state(key), ...(others && { others }) };
  }

  prepare({ key, ballot, accepted }: Request<"prepare">) {
    const promised = this.acceptor.prepare(key, ballot);
    const ahead = promised === ballot && this.acceptor.state(key).accepted > accepted;
    return { ...done, promised, ...(ahead && { later: this.acceptor.accepted(key) }) };
  }

  accept({ key, ...proposal }: Request<"accept">) {
    return { ...done, promised: this.acceptor.accept(key, proposal) };
  }

  release({ key, ballot }: Request<"release">) {
    this.acceptor.release(key, ballot);
    return done;
  }

  alarm(): Promise<void> {
    return this.#sweeper.alarm();
  }

  /** Reads a key, given a peer's state of it. It takes a Paxos round only if the two copies disagree. */
  async #readGiven(peer: CopyState, { key, known }: KeyRead): Promise<HeldReply> {
    const own = this.acceptor.state(key);
    if (agree(own, peer)) {
      if (this.acceptor.tag(key) === known) return { ok: true, held: { tag: known, value: null } };
      return { ok: true, held: this.acceptor.accepted(key).held };
    }
    // The peer may only have been asked before this copy's round reached it. Another round would meet the next read.
    const chosen = peer.accepted < own.accepted && this.proposer.chose(key, own.accepted);
    if (chosen) {
      const { held } = this.acceptor.accepted(key);
      if (await chosen) return { ok: true, held: withoutKnownValue(held, known) };
    }
    const answer: RoundRequest["answer"] = ({ last }) => withoutKnownValue(last, known);
    return this.serve({ method: "read", request: { key, known }, key, change: (held) => held, answer });
  }

  /** Answers a client's request by a round: this copy's own, or that of an earlier copy that it would duel with. */
  protected async serve({ method, request, key, change, answer }: RoundRequest): Promise<HeldReply> {
    let outcome = await this.proposer.offer(key, change);
    if (!outcome) {
      const reply = await this.proposer.referral.refer((copy, deadlineMs) =>
        this.port.call(this.#role as "directory", copyName(this.port.name, copy), method, request, deadlineMs),
      );
      if (reply.ok || reply.code === "full") return reply;
      outcome = await this.proposer.propose(key, change);
    }
    return outcome.ok ? { ok: true, held: answer(outcome) } : outcome;
  }
}

function withoutKnownValue(held: TaggedValue | null, known: string | undefined): TaggedValue | null {
  return held && held.tag === known ? { tag: known, value: null } : held;
}
