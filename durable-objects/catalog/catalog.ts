import { agree } from "../../cluster/registers/paxos/ballots.ts";
import { type HeldReply, RegisterCopy } from "../../cluster/registers/paxos/register-copy.ts";
import { limits, sizes } from "../../core/protocol/limits.ts";
import type { Handlers, ReplyOf } from "../../core/protocol/messages/messages.ts";
import type { CopyState, KeyPage, ListRequest, Swap } from "../../core/protocol/messages/register.ts";
import { done, type Refusal } from "../../core/protocol/messages/reply.ts";
import { recordPrefix } from "../../core/protocol/metadata/tokens.ts";
import { alertsName, copyName, locationsName, tokensName } from "../../core/protocol/names.ts";
import type { Port } from "../../runtime/port.ts";

const pageKeysMax = 2000;
const absent: CopyState = { accepted: 0, blank: true };

/** One of the three copies of a catalog volume: a register for each name, operator location, alert or token. */
export class Catalog extends RegisterCopy implements Handlers<"catalog"> {
  /** Keys whose first swap is in flight. They count towards the limit. */
  readonly #adding = new Set<string>();

  constructor(port: Port) {
    super(port, "catalog");
  }

  override async swap(request: Swap): Promise<HeldReply> {
    const { key, expected, next } = request;
    const { held } = this.acceptor.accepted(key);
    const adds = next.value !== null && !held?.value && (expected === null || expected === held?.tag);
    if (!adds || this.#adding.has(key)) return super.swap(request);
    const refusal = this.#refuse(key);
    if (refusal) return refusal;
    this.#adding.add(key);
    const reply = await super.swap(request);
    this.#adding.delete(key);
    return reply;
  }

  async list(request: ListRequest): Promise<ReplyOf<"catalog", "list">> {
    const page = pageOf(request);
    const peer = await this.peers.either("survey", page);
    if (!peer.ok) return peer;
    const theirs = new Map(peer.standings);
    const keys = [...new Set([...this.acceptor.keys(page), ...theirs.keys()])].sort();

    // A page ends early once it needs as many Paxos rounds as can run at once.
    const reads: (HeldReply | Promise<HeldReply>)[] = [];
    let [bytes, rounds] = [0, 0];
    for (const key of keys.slice(0, page.limit)) {
      if (bytes >= sizes.messageBytes || rounds === sizes.fanOut) break;
      if (agree(this.acceptor.state(key), theirs.get(key) ?? absent)) {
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
    const complete = reads.length === keys.length && keys.length < page.limit;
    return { ok: true, values, vacant: reads.length - values.length, next: complete ? null : keys[reads.length - 1]! };
  }

  survey(request: ListRequest) {
    const keys = this.acceptor.keys(pageOf(request));
    return { ...done, standings: keys.map((key): [string, CopyState] => [key, this.acceptor.state(key)]) };
  }

  /** Refuses a new key if the volume is full by this copy's count, which lags after an outage until the next `list`. */
  #refuse(key: string): Refusal | undefined {
    const capacity = capacityFor(copyName(this.port.name, 0), key);
    if (!capacity) return undefined;
    const { most, what } = capacity;
    const { values, vacancies } = this.acceptor.counts();
    const coming = [...this.#adding].filter((other) => !this.acceptor.hasValue(other));
    if (values + coming.length >= most)
      return { ok: false, code: "full", message: `There are already ${most} ${what}. Delete one first.` };
    if (vacancies < most) return undefined;
    const message = `${most} deleted ${what} are still being cleared away. Try again later.`;
    return { ok: false, code: "full", message };
  }
}

function pageOf({ after, before, limit = pageKeysMax }: ListRequest): KeyPage {
  return { after, before, limit: Math.min(limit, pageKeysMax) };
}

/** The number of values, or of tombstones, at which a volume refuses a new key. */
function capacityFor(volume: string, key: string): { most: number; what: string } | undefined {
  // Each query and each alert may have a location, and so may joins and ad-hoc queries.
  if (volume === locationsName) return { most: 3 * limits.namesMax, what: "operators" };
  if (volume !== tokensName)
    return { most: limits.namesMax, what: volume === alertsName ? "alerts" : "streams and queries" };
  // The shards enforce `tokensMax`, and this bounds what failed requests leave. A revocation must never be refused.
  if (!key.startsWith(recordPrefix)) return undefined;
  return { most: limits.tokensMax + limits.namesMax, what: "records of tokens" };
}
