import type { AnswerOf, MethodOf, RequestOf } from "../../../core/protocol/messages/messages.ts";
import type { Proposal } from "../../../core/protocol/messages/register.ts";
import type { Refusal } from "../../../core/protocol/messages/reply.ts";
import { copyName, hostIn, registerHosts } from "../../../core/protocol/names.ts";
import type { Port } from "../../../runtime/port.ts";
import { Hedge } from "../hedge.ts";

export type RegisterRole = "catalog" | "directory";
type Method = MethodOf<"catalog">;
type PeerReply<Name extends Method> = AnswerOf<"catalog", Name> | Refusal;

/** Shorter than a client's timing, so that a copy gets past a silent peer before the client gives up on the copy. */
const timing = { hedgeMs: 400, deadlineMs: 9000 };
/** Limits background calls, which could otherwise take all of an object's connections while a host is unreachable. */
const sparesMax = 3;

/** One copy's client for the register's other two copies. */
export class Peers {
  /** This copy's place in `registerHosts`. */
  readonly own: number;
  readonly #port: Port;
  readonly #role: RegisterRole;
  readonly #names: string[];
  readonly #hedge = new Hedge(2, 2);
  #spares = 0;

  constructor(port: Port, role: RegisterRole) {
    this.#port = port;
    this.#role = role;
    this.own = registerHosts.indexOf(hostIn(port.name)!);
    // The first copy comes last, since a client turns to another copy only when the first is silent.
    const others = [1, 2, 0].filter((copy) => copy !== this.own);
    this.#names = others.map((copy) => copyName(port.name, copy));
  }

  /** The answer of either peer, which with this copy's own makes a majority. */
  either<Name extends Method>(method: Name, request: RequestOf<"catalog", Name>): Promise<PeerReply<Name>> {
    return this.#hedge.ask(this.#port, timing, (peer, deadlineMs) => this.#call(peer, method, request, deadlineMs));
  }

  both<Name extends Method>(method: Name, request: RequestOf<"catalog", Name>): Promise<PeerReply<Name>[]> {
    return Promise.all([0, 1].map((peer) => this.#call(peer, method, request, timing.deadlineMs)));
  }

  /** As `either`, but also tells the other peer in the background, so that it needs little repair in an outage. */
  async accept(request: { key: string } & Proposal): Promise<PeerReply<"accept">> {
    const asked = new Set<number>();
    const reply = await this.#hedge.ask(this.#port, timing, (peer, deadlineMs) => {
      asked.add(peer);
      return this.#call(peer, "accept", request, deadlineMs);
    });
    if (reply.ok && reply.promised === request.ballot && asked.size === 1 && this.#spares < sparesMax) {
      this.#spares++;
      const spare = this.#call(asked.has(0) ? 1 : 0, "accept", request, timing.deadlineMs);
      this.#port.background(spare.then(() => this.#spares--));
    }
    return reply;
  }

  #call<Name extends Method>(peer: number, method: Name, request: RequestOf<"catalog", Name>, deadlineMs: number) {
    const reply = this.#port.call(this.#role as "catalog", this.#names[peer]!, method, request, deadlineMs);
    return reply as Promise<PeerReply<Name>>;
  }
}
