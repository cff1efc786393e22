import type { Delivery } from "../../core/protocol/messages/delivery.ts";
import type { RequestOf } from "../../core/protocol/messages/messages.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { incarnationOf } from "../../core/protocol/names.ts";
import type { Result } from "../../core/protocol/schemas/replies.ts";
import { ownerOf } from "../../core/tree/slots.ts";
import { rootId } from "../../core/tree/tree.ts";
import type { Cluster } from "../platform/cluster.ts";
import type { Message } from "../platform/message.ts";
import { chosenDirectory } from "./registers.ts";

/** A leaf's failover, as `/tree` shows it. */
export interface LeafFailover {
  leaf: number;
  time: number;
  /** Whether the leaf owned the slot just before the failover. */
  took(slot: number): boolean;
}

/**
 * Watches a cluster's messages. Checks that no revision is published with two different contents, and lists failovers.
 */
export class FailoverWatch {
  readonly ofLeaves: LeafFailover[] = [];
  readonly #cluster: Cluster;
  readonly #deposed = new Set<number>();
  readonly #results = new Map<string, string>();
  readonly #events = new Set<string>();
  #seen: Directory | undefined | null;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    cluster.taps.push((message) => this.#see(message));
    cluster.observers.push(({ role, name }) => role === "directory" && this.#noteDirectory(incarnationOf(name)));
  }

  #see({ envelope: { method, request } }: Message): void {
    if (method === "record") {
      for (const { json, revision } of (request as RequestOf<"operator", "record">).results)
        if (revision > 0) this.#checkResult(json);
    } else if (method === "deliver") {
      for (const item of (request as Delivery).items) if (item.type === "closed") this.#checkResult(item.json);
    }
  }

  #checkResult(json: string): void {
    const { query, start, revision }: Result = JSON.parse(json);
    // An ad-hoc query that is created again restarts its revisions.
    if (query.startsWith("adhoc-")) return;
    const key = `${query} at ${start}, revision ${revision}`;
    if ((this.#results.get(key) ?? json) !== json) this.#cluster.bugs.push(`${key} has had two contents.`);
    this.#results.set(key, json);
  }

  #noteDirectory(incarnation: string): void {
    const directory = chosenDirectory(this.#cluster, incarnation);
    if (!directory || directory === this.#seen) return;
    const [before, { cells }] = [this.#seen?.tree.owners, directory.tree];
    this.#seen = directory;
    for (const { id, deposed } of cells) {
      if (!deposed || this.#deposed.has(id)) continue;
      this.#deposed.add(id);
      const took = (slot: number) => ownerOf(before!, slot) === id;
      this.ofLeaves.push({ leaf: id, time: this.#cluster.scheduler.now, took });
    }
    for (const { type, cell, time, reason } of directory.tree.events) {
      if (this.#events.has(`${cell} ${time}`)) continue;
      this.#events.add(`${cell} ${time}`);
      const who = cell === rootId ? "rendezvous" : this.#deposed.has(cell) ? "leaf" : "inner cell";
      if (type === "failover") this.#cluster.note(`failover: ${who}`);
      else if (/would save/.test(reason) && !/slots/.test(reason)) this.#cluster.note(`moved: ${who}`);
      else if (/steady traffic from|regions parted/.test(reason)) this.#cluster.note("splits by region");
    }
  }
}
