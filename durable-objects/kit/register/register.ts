import { done, type Reply, type RequestOf } from "../../../core/protocol/messages.ts";
import type { RegisterProtocol, Swap, Tagged } from "../../../core/protocol/register.ts";
import type { Port } from "../../port.ts";
import { Acceptor } from "./acceptor.ts";
import { agree, staleAfterMs } from "./ballots.ts";
import { Peers, type RegisterRole } from "./peers.ts";
import { Proposer } from "./proposer.ts";
import { Sweeper, sweepAfterMs } from "./sweeper.ts";

type Request<Method extends keyof RegisterProtocol> = RequestOf<RegisterRole, Method>;
export type Held = Reply<{ held: Tagged | null }>;

/** One of three copies of compare-and-swap registers by key. What a value means is its writers' business. */
export class Register {
  protected readonly port: Port;
  protected readonly acceptor: Acceptor;
  protected readonly peers: Peers;
  protected readonly proposer: Proposer;
  readonly #sweeper: Sweeper;

  constructor(port: Port, role: RegisterRole) {
    this.port = port;
    this.peers = new Peers(port, role);
    this.acceptor = new Acceptor(port, sweepAfterMs * (1 + 2 * this.peers.own));
    this.proposer = new Proposer(port, this.acceptor, this.peers);
    this.#sweeper = new Sweeper(port, this.acceptor, this.peers, this.proposer);
  }

  async read({ key, known }: Request<"read">): Promise<Held> {
    const peer = await this.peers.either("peek", { key });
    if (!peer.ok) return peer;
    if (agree(this.acceptor.standing(key), peer)) {
      if (this.acceptor.tag(key) === known) return { ok: true, held: { tag: known, value: null } };
      return { ok: true, held: this.acceptor.accepted(key).held };
    }
    const outcome = await this.proposer.propose(key);
    return outcome.ok ? { ok: true, held: sparing(outcome.last, known) } : outcome;
  }

  async swap({ key, expected, next, madeAt }: Swap): Promise<Held> {
    const outcome = await this.proposer.propose(key, (held) => {
      const matches = held ? held.tag === expected : expected === null && this.port.now() - madeAt < staleAfterMs;
      return matches ? next : held;
    });
    if (!outcome.ok) return outcome;
    return { ok: true, held: sparing(outcome.after?.tag === next.tag ? next : outcome.last, next.tag) };
  }

  peek({ key }: Request<"peek">) {
    return { ...done, ...this.acceptor.standing(key) };
  }

  prepare({ key, ballot, accepted }: Request<"prepare">) {
    const promised = this.acceptor.prepare(key, ballot);
    const ahead = promised === ballot && this.acceptor.standing(key).accepted > accepted;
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
}

/** Leaves out a value that the caller has. */
function sparing(held: Tagged | null, known: string | undefined): Tagged | null {
  return held && held.tag === known ? { tag: known, value: null } : held;
}
