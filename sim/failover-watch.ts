import { Batch } from "../core/batch/batch.ts";
import type { Delivery } from "../core/protocol/delivery.ts";
import type { Directory } from "../core/protocol/directory.ts";
import type { Ingest, RequestOf } from "../core/protocol/messages.ts";
import { idOf, incarnationOf } from "../core/protocol/names.ts";
import type { Result } from "../core/protocol/result.ts";
import { bucketOf, ownerOf, slotCount, slotOf } from "../core/tree/slots.ts";
import { rootId } from "../core/tree/tree.ts";
import type { Cluster, Message } from "./cluster.ts";
import { chosenDirectory } from "./registers.ts";

/**
 * Watches a cluster's messages: checks that no revision ever leaves a rendezvous with two contents, and knows which
 * readings were sent both before and after a failover of their leaf.
 */
export class FailoverWatch {
  readonly deposed = new Set<number>();
  readonly #cluster: Cluster;
  readonly #readings = new Map<number, { leaves: Set<number>; slot: number; failoversBefore: number }>();
  readonly #failoversBySlot = new Uint8Array(slotCount);
  readonly #results = new Map<string, string>();
  readonly #events = new Set<string>();
  #seen: Directory | undefined | null;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    cluster.taps.push((message) => this.#see(message));
    cluster.observers.push(({ role, name }) => role === "directory" && this.#noteDirectory(incarnationOf(name)));
  }

  /** Once, and once more for each failover of its leaf that it was sent on both sides of. */
  timesAllowed(id: number): number {
    const { leaves, slot, failoversBefore } = this.#readings.get(id)!;
    const deposed = [...leaves].filter((leaf) => this.deposed.has(leaf)).length;
    return Math.min(leaves.size, 1 + deposed + this.#failoversBySlot[slot]! - failoversBefore);
  }

  #see({ name, envelope: { method, request } }: Message): void {
    if (method === "ingest" && (request as Ingest).batch) {
      const batch = new Batch((request as Ingest).batch!);
      const column = batch.column("id");
      for (const [row, id] of column.kind === "numbers" ? column.numbers.entries() : []) {
        const slot = slotOf((request as Ingest).region, bucketOf(batch.source(row)));
        if (!this.#readings.has(id))
          this.#readings.set(id, { leaves: new Set(), slot, failoversBefore: this.#failoversBySlot[slot]! });
        this.#readings.get(id)!.leaves.add(idOf(name));
      }
    } else if (method === "record") {
      for (const { json, revision } of (request as RequestOf<"operator", "record">).results)
        if (revision > 0) this.#checkResult(json);
    } else if (method === "deliver") {
      for (const item of (request as Delivery).items) if (item.type === "closed") this.#checkResult(item.json);
    }
  }

  #checkResult(json: string): void {
    const { query, start, revision }: Result = JSON.parse(json);
    // An ad-hoc query that comes again starts afresh.
    if (query.startsWith("adhoc-")) return;
    const key = `${query} at ${start}, revision ${revision}`;
    if ((this.#results.get(key) ?? json) !== json) this.#cluster.bugs.push(`${key} has had two contents.`);
    this.#results.set(key, json);
  }

  #noteDirectory(incarnation: string): void {
    const directory = chosenDirectory(this.#cluster, incarnation);
    if (!directory || directory === this.#seen) return;
    const [before, { cells, owners }] = [this.#seen?.tree.owners, directory.tree];
    this.#seen = directory;
    for (const { id, deposed } of cells) {
      if (!deposed || this.deposed.has(id)) continue;
      this.deposed.add(id);
      for (let slot = 0; slot < slotCount; slot++)
        if (ownerOf(before!, slot) !== ownerOf(owners, slot)) this.#failoversBySlot[slot]!++;
    }
    for (const { type, cell, time, reason } of directory.tree.events) {
      if (this.#events.has(`${cell} ${time}`)) continue;
      this.#events.add(`${cell} ${time}`);
      const who = cell === rootId ? "rendezvous" : this.deposed.has(cell) ? "leaf" : "inner cell";
      if (type === "failover") this.#cluster.note(`failover: ${who}`);
      else if (/would save/.test(reason) && !/slots/.test(reason)) this.#cluster.note(`moved: ${who}`);
      else if (/steady traffic from|regions parted/.test(reason)) this.#cluster.note("splits by region");
    }
  }
}
