import { changeDirectory, flushLeaves } from "../../../cluster/directory/client.ts";
import { Failure, failureOf } from "../../../cluster/errors.ts";
import { callOperator, walkOperators } from "../../../cluster/operators/client.ts";
import { fetchCostSpace } from "../../../cluster/placement/placer.ts";
import { admitQuery, withoutQueries } from "../../../control/queries/admission.ts";
import { firstMatcherHosts, stopRetiring } from "../../../control/streams/matchers.ts";
import { startMatching, stopMatching } from "../../../core/matching/partition/partitions.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { readingsTopic } from "../../../core/protocol/messages/delivery.ts";
import type { DerivedQueryWork } from "../../../core/protocol/messages/operators.ts";
import { gone, unreachable } from "../../../core/protocol/messages/reply.ts";
import type { Directory } from "../../../core/protocol/metadata/directory.ts";
import { hostIn } from "../../../core/protocol/names.ts";
import type { Port } from "../../../runtime/port.ts";
import { under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { requireQueryAllowance } from "../auth/token-limits.ts";
import { type Channel, channelOf, type Upstream } from "./channel.ts";

const prefix = "watch/";

interface Stored extends Channel {
  /** False while the upstream is being changed, so that a change that was interrupted is still released later. */
  established: boolean;
}

const keyOf = ({ incarnation, topic }: Channel) => `${prefix}${incarnation}/${topic}`;
const changing = () => new Failure(503, "unavailable", "The query is being changed or deleted. Subscribe again.");

/** Has upstreams send to this gateway, by a watch in a stream's directory or a lease from an operator. */
export class Watches {
  readonly #port: Port;
  readonly #records: Records;
  /** The last change queued for each channel. Changes run in turn, so a release cannot undo a later subscribe. */
  readonly #queues = new Map<string, Promise<unknown>>();

  constructor(port: Port, records: Records) {
    this.#port = port;
    this.#records = records;
  }

  all(): Channel[] {
    return this.#records.keys(under(prefix)).map((key) => this.#records.get<Stored>(key)!);
  }

  anyOn(incarnation: string): boolean {
    return this.#records.first(under(`${prefix}${incarnation}/`)) !== undefined;
  }

  isEstablished(channel: Channel): boolean {
    return this.#records.get<Stored>(keyOf(channel))?.established === true;
  }

  /** Returns once everything that happens on the topic from then on will be sent here. */
  establish(upstream: Upstream, topic: string): Promise<void> {
    const channel = channelOf(upstream, topic);
    return this.#enqueue(channel, async () => {
      if (this.isEstablished(channel)) return;
      this.#set(channel, false);
      if ("directory" in upstream) await this.#addWatch(upstream, topic);
      else if (await this.#lease(channel, true, upstream.birth))
        await walkOperators(this.#port, [upstream.operator], "connect");
      else throw changing();
      this.#set(channel, true);
    });
  }

  /** Renews an operator's lease. `lapsed` means that it holds again, but had expired, so messages were missed. */
  renew(channel: Channel): Promise<"held" | "lapsed" | "gone"> {
    return this.#enqueue(channel, async () => {
      if (!this.isEstablished(channel)) return "held";
      const reply = await this.#lease(channel, true);
      if (!reply) this.#set(channel, false);
      return reply ? (reply.fresh ? "lapsed" : "held") : "gone";
    });
  }

  /** Stops watching, unless `wanted()` when its turn comes. The last watch removes its ad-hoc query or matchers. */
  release(channel: Channel, wanted: () => boolean): Promise<void> {
    return this.#enqueue(channel, async () => {
      if (wanted()) return;
      this.#set(channel, false);
      await (channel.operator === undefined ? this.#removeWatch(channel) : this.#lease(channel, false));
      this.#records.delete(keyOf(channel));
    });
  }

  #lease({ operator, topic }: Channel, wanted: boolean, birth?: DerivedQueryWork) {
    const watching = { gateway: this.#port.name, topic, stamp: this.#port.now(), wanted, ...(birth && { birth }) };
    return callOperator(this.#port, operator!, "watch", watching);
  }

  async #addWatch({ directory, adHoc }: Extract<Upstream, { directory: Directory }>, topic: string): Promise<void> {
    if (adHoc) await flushLeaves(this.#port, directory);
    const host = hostIn(this.#port.name)!;
    const space = topic === readingsTopic ? await fetchCostSpace(this.#port, host) : undefined;
    // Always write a new version, even if the watch is there. That fences off a release that is still in flight.
    const changed = await changeDirectory(this.#port, directory.incarnation, (current) => {
      if (!adHoc && !offers(current, topic)) throw changing();
      if (adHoc) requireQueryAllowance(current, adHoc);
      const watches = [...this.#others(current, topic), { gateway: this.#port.name, topic }];
      if (watches.length > limits.watchesPerStreamMax) {
        throw new Failure(409, "too_many", `Stream ${current.stream} has as many subscribers as it can serve.`);
      }
      const matching = space
        ? startMatching(current.matching, firstMatcherHosts(space, current, host))
        : current.matching;
      return { ...(adHoc && admitQuery(current, adHoc, this.#port.now())), watches, matching };
    });
    if (!changed) throw failureOf(gone);
  }

  async #removeWatch(channel: Channel): Promise<void> {
    // Always write a new version here too, to fence off an `establish` that is still in flight.
    const directory = await changeDirectory(this.#port, channel.incarnation, (current) => {
      const watches = this.#others(current, channel.topic);
      const unwatched = (id: string) => !watches.some(({ topic }) => topic === id);
      const matching = unwatched(readingsTopic) ? stopMatching(current.matching) : current.matching;
      return {
        ...withoutQueries(current, ({ id, operator }) => operator === null && unwatched(id)),
        watches,
        matching,
      };
    });
    if (directory && !(await stopRetiring(this.#port, directory))) throw failureOf(unreachable);
  }

  #others({ watches }: Directory, topic: string): Directory["watches"] {
    return watches.filter((watch) => watch.topic !== topic || watch.gateway !== this.#port.name);
  }

  #set({ incarnation, topic, operator }: Channel, established: boolean): void {
    const stored: Stored = { incarnation, topic, operator, established };
    this.#records.put(keyOf(stored), stored);
  }

  #enqueue<Outcome>(channel: Channel, change: () => Promise<Outcome>): Promise<Outcome> {
    const key = keyOf(channel);
    const turn: Promise<Outcome> = (this.#queues.get(key) ?? Promise.resolve()).then(change, change).finally(() => {
      if (this.#queues.get(key) === turn) this.#queues.delete(key);
    });
    this.#queues.set(key, turn);
    return turn;
  }
}

export function offers(directory: Directory, topic: string): boolean {
  return topic === readingsTopic || directory.queries.some(({ id }) => id === topic);
}
