import { limits, sizes } from "../../core/protocol/limits.ts";
import { done, type Handlers, type Refusal, type ReplyOf, type RequestOf } from "../../core/protocol/messages.ts";
import { alertsName, copyName } from "../../core/protocol/names.ts";
import type { CopyStanding, Swap } from "../../core/protocol/register.ts";
import { agree } from "../kit/register/ballots.ts";
import { type Held, Register } from "../kit/register/register.ts";
import type { Port } from "../port.ts";

const pageKeysMax = 2000;
const absent: CopyStanding = { accepted: 0, blank: true };

/** Holds one of the three copies of a volume of the catalog: a register for each name, seat, alert or token. */
export class Catalog extends Register implements Handlers<"catalog"> {
  /** Names on their way in, which count towards the limit. */
  readonly #adding = new Set<string>();

  constructor(port: Port) {
    super(port, "catalog");
  }

  override async swap(request: Swap): Promise<Held> {
    const { key, expected, next } = request;
    const { held } = this.acceptor.accepted(key);
    const adds = next.value !== null && !held?.value && (expected === null || expected === held?.tag);
    if (!adds || this.#adding.has(key)) return super.swap(request);
    const refusal = this.#refuseName();
    if (refusal) return refusal;
    this.#adding.add(key);
    const reply = await super.swap(request);
    this.#adding.delete(key);
    return reply;
  }

  async list({ after }: RequestOf<"catalog", "list">): Promise<ReplyOf<"catalog", "list">> {
    const peer = await this.peers.either("survey", { after });
    if (!peer.ok) return peer;
    const theirs = new Map(peer.standings);
    const keys = [...new Set([...this.acceptor.keys(after, pageKeysMax), ...theirs.keys()])].sort();

    // A page ends early where it has as many rounds to wait for as can run at once.
    const reads: (Held | Promise<Held>)[] = [];
    let [bytes, rounds] = [0, 0];
    for (const key of keys.slice(0, pageKeysMax)) {
      if (bytes >= sizes.messageBytes || rounds === sizes.fanOut) break;
      if (agree(this.acceptor.standing(key), theirs.get(key) ?? absent)) {
        const { held } = this.acceptor.accepted(key);
        bytes += JSON.stringify(held).length;
        reads.push({ ok: true, held });
      } else {
        rounds++;
        reads.push(this.proposer.propose(key).then((made) => (made.ok ? { ok: true, held: made.last } : made)));
      }
    }
    const values: unknown[] = [];
    for (const reply of await Promise.all(reads)) {
      if (!reply.ok) return reply;
      if (reply.held?.value) values.push(reply.held.value);
    }
    const complete = reads.length === keys.length && keys.length < pageKeysMax;
    return { ok: true, values, next: complete ? null : keys[reads.length - 1]! };
  }

  survey({ after }: RequestOf<"catalog", "survey">) {
    const keys = this.acceptor.keys(after, pageKeysMax);
    return { ...done, standings: keys.map((key): [string, CopyStanding] => [key, this.acceptor.standing(key)]) };
  }

  /** By this copy's count, which lacks what it missed while cut off until a `list` repairs that. */
  #refuseName(): Refusal | undefined {
    const names = new Set(this.acceptor.keys());
    const vacant = this.acceptor.vacantKeys();
    for (const key of vacant) names.delete(key);
    for (const key of this.#adding) names.add(key);
    const what = copyName(this.port.name, 0) === alertsName ? "alerts" : "streams and queries";
    if (names.size >= limits.namesMax) {
      const message = `There are already ${limits.namesMax} ${what}. Delete one first.`;
      return { ok: false, code: "full", message };
    }
    if (vacant.length < limits.namesMax) return undefined;
    const message = `${limits.namesMax} deleted ${what} are still being cleared away. Try again later.`;
    return { ok: false, code: "full", message };
  }
}
