import type { AnswerOf, MethodOf, RequestOf } from "../../../core/protocol/messages/messages.ts";
import type { Proposal } from "../../../core/protocol/messages/register.ts";
import type { Refusal } from "../../../core/protocol/messages/reply.ts";
import { copyName, hostIn, registerHosts } from "../../../core/protocol/names.ts";
import type { Port } from "../../../runtime/port.ts";
import { Hedge } from "../hedge.ts";

export type RegisterRole = "catalog" | "directory";
type Method = MethodOf<"catalog">;
type PeerReply<Name extends Method> = AnswerOf<"catalog", Name> | Refusal;

/** Shorter than a client's, so that a copy gets round a silent peer before its client gives up on it. */
const timing = { hedgeMs: 400, deadlineMs: 9000 };
/** Calls that nobody waits for must not take all of an object's connections when their host is cut. */
const sparesMax = 3;

/** The other two copies, seen from one. */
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
    // The first copy comes last, since a client turns to another only when that one is silent.
    const others = [1, 2, 0].filter((copy) => copy !== this.own);
    this.#names = others.map((copy) => copyName(port.name, copy));
  }

  /** The answer of one of them, which with this copy's own makes a majority. */
  either<Name extends Method>(method: Name, request: RequestOf<"catalog", Name>): Promise<PeerReply<Name>> {
    return this.#hedge.ask(this.#port, timing, (peer, deadlineMs) => this.#call(peer, method, request, deadlineMs));
  }

  both<Name extends Method>(method: Name, request: RequestOf<"catalog", Name>): Promise<PeerReply<Name>[]> {
    return Promise.all([0, 1].map((peer) => this.#call(peer, method, request, timing.deadlineMs)));
  }

  /** As `either`. The other is told too, so that little needs repair on the day that it is needed. */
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
