import { Batch } from "../../core/batch/batch.ts";
import { partsOf } from "../../core/matching/partition/kd-tree.ts";
import type { Delivery, MatchRequest, Missed } from "../../core/protocol/messages/delivery.ts";
import type { RequestOf } from "../../core/protocol/messages/messages.ts";
import type { TaggedValue } from "../../core/protocol/messages/register.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import type { Cluster } from "../platform/cluster.ts";
import type { Message } from "../platform/message.ts";
import type { FilterModel } from "../scenario/subscriber.ts";

/**
 * Watches a cluster's messages. Checks that a gateway gets only readings that match its filters, and counts rare
 * branches.
 */
export class DeliveryWatch {
  /** Returns every filter that has ever been subscribed at a gateway. */
  readonly #wanted: (gateway: string) => FilterModel[];
  readonly #cluster: Cluster;
  #shape = { partitions: 0, matchers: 0, version: 0 };

  constructor(cluster: Cluster, wanted: (gateway: string) => FilterModel[]) {
    this.#cluster = cluster;
    this.#wanted = wanted;
    cluster.observers.push((message, reply) => this.#observe(message, reply as Record<string, unknown>));
    cluster.taps.push(
      ({ name, envelope }) => envelope.method === "deliver" && this.#checkWanted(name, envelope.request as Delivery),
    );
  }

  #observe(message: Message, reply: Record<string, unknown>): void {
    const cluster = this.#cluster;
    const { from, role, name, envelope } = message;
    if (envelope.method === "deliver") {
      if (from === "gateway") cluster.note("deliveries forwarded by a gateway");
      if (from === "gateway" && message.fromName >= name)
        cluster.bugs.push(`${message.fromName} forwarded to ${name}.`);
    } else if (envelope.method === "match") {
      if (reply.code === "gone") cluster.note("calls of a replaced matcher");
      if ((reply as Partial<Missed>).missed?.length) cluster.note("rounds that missed a gateway");
      if ("only" in (envelope.request as MatchRequest).audience) cluster.note("rounds for a few of the gateways");
    } else if (envelope.method === "filters") cluster.note("filters collected by a new matcher");
    else if (role === "directory" && envelope.method === "swap") {
      const { next } = envelope.request as RequestOf<"directory", "swap">;
      if (next.value && (reply.held as TaggedValue | null)?.tag === next.tag) this.#noteShape(next.value as Directory);
    }
  }

  #checkWanted(gateway: string, { items }: Delivery): void {
    for (const item of items) {
      if (item.type !== "readings") continue;
      const batch = new Batch(item.batch);
      for (let row = 0; row < batch.count; row++) {
        const reading = { id: null, ...Object.fromEntries(batch.entries(row)), source: batch.source(row) };
        if (!this.#wanted(gateway).some(({ passes }) => passes(reading)))
          this.#cluster.bugs.push(`${gateway} was sent ${JSON.stringify(reading)}, which it does not want.`);
      }
    }
  }

  #noteShape({ version, matching: { space } }: Directory): void {
    const was = this.#shape;
    if (version <= was.version) return;
    const parts = space ? partsOf(space) : [];
    const is = { partitions: parts.length, matchers: parts.flat().length, version };
    this.#shape = is;
    if (was.partitions === 0 || is.partitions === 0) return;
    if (is.partitions !== was.partitions)
      this.#cluster.note(`partitions ${is.partitions > was.partitions ? "cut" : "merged"}`);
    else if (is.matchers !== was.matchers)
      this.#cluster.note(`matchers ${is.matchers > was.matchers ? "added" : "taken away"}`);
  }
}
