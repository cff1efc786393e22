import type { Delivery } from "../../core/protocol/messages/delivery.ts";
import type { RequestOf } from "../../core/protocol/messages/messages.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { hostIn, incarnationOf } from "../../core/protocol/names.ts";
import type { Result } from "../../core/protocol/schemas/replies.ts";
import { cellOf, handoverOf, hasLeafAway, rootId } from "../../core/tree/tree.ts";
import type { Cluster } from "../platform/cluster.ts";
import type { Message } from "../platform/message.ts";
import { chosenDirectory } from "./registers.ts";

/** A leaf's failover, as `/tree` shows it. */
export interface LeafFailover {
  leaf: number;
  time: number;
}

/** Takeovers this close together count as one loss of both. */
const togetherMs = 10_000;

/**
 * Watches a cluster's messages. Checks that no revision is published with two different contents, and lists failovers.
 * It also counts what each of them interrupted.
 */
export class FailoverWatch {
  readonly ofLeaves: LeafFailover[] = [];
  readonly #cluster: Cluster;
  readonly #deposed = new Set<number>();
  readonly #successors = new Set<number>();
  readonly #results = new Map<string, string>();
  readonly #events = new Set<string>();
  #seen: Directory | undefined | null;
  readonly #checkRevision: (result: Result) => void;
  readonly #underWay = { settling: false, rebuild: false };
  readonly #last: Record<string, { time: number; host: string | undefined } | undefined> = {};

  /** `checkRevision` gets each closed result of a stream's query as it leaves the rendezvous. */
  constructor(cluster: Cluster, checkRevision: (result: Result) => void) {
    this.#checkRevision = checkRevision;
    this.#cluster = cluster;
    const { log } = cluster;
    cluster.log = (event) => {
      if (event.event === "operator_failover") cluster.note("failover: operator");
      log(event);
    };
    cluster.taps.push((message) => this.#see(message));
    cluster.observers.push((message, reply) => this.#seeReply(message, reply as Record<string, unknown>));
  }

  #seeReply({ role, name, from, envelope: { method } }: Message, reply: Record<string, unknown>): void {
    if (role === "directory") this.#noteDirectory(incarnationOf(name));
    else if (method === "readUnsure" && reply.ok) this.#underWay.settling = (reply.batches as unknown[]).length > 0;
    else if (method === "settle" && reply.ok) this.#underWay.settling = false;
    else if (method === "fold" && from === "rendezvous" && reply.ok) this.#underWay.rebuild = false;
  }

  #see({ from, envelope: { method, request } }: Message): void {
    if (method === "fold" && from === "rendezvous") this.#underWay.rebuild = true;
    if (method === "record") {
      for (const { json, revision } of (request as RequestOf<"operator", "record">).results)
        if (revision > 0) this.#checkResult(json);
    } else if (method === "deliver") {
      for (const item of (request as Delivery).items) if (item.type === "closed") this.#checkResult(item.json);
    }
  }

  #checkResult(json: string): void {
    const result: Result = JSON.parse(json);
    const { query, start, revision } = result;
    // An ad-hoc query that is created again restarts its revisions.
    if (query.startsWith("adhoc-")) return;
    const key = `${query} at ${start}, revision ${revision}`;
    if ((this.#results.get(key) ?? json) !== json) this.#cluster.bugs.push(`${key} has had two contents.`);
    if (!this.#results.has(key)) this.#checkRevision(result);
    this.#results.set(key, json);
  }

  #noteDirectory(incarnation: string): void {
    const directory = chosenDirectory(this.#cluster, incarnation);
    if (!directory || directory === this.#seen) return;
    const [before, { cells }] = [this.#seen, directory.tree];
    this.#seen = directory;
    for (const { id, deposed } of cells) {
      if (!deposed || this.#deposed.has(id)) continue;
      this.#deposed.add(id);
      for (const replica of (before && cellOf(before.tree, id))?.replicas ?? []) this.#successors.add(replica.id);

      this.ofLeaves.push({ leaf: id, time: this.#cluster.scheduler.now });
    }
    for (const { type, cell, time, reason } of directory.tree.events) {
      if (this.#events.has(`${cell} ${time}`)) continue;
      this.#events.add(`${cell} ${time}`);
      const who = cell === rootId ? "rendezvous" : this.#deposed.has(cell) ? "leaf" : "inner cell";
      if (type === "failover") this.#noteFailover(who, cell, before!);
      else if (/would save/.test(reason) && !/slots/.test(reason)) this.#cluster.note(`moved: ${who}`);
      else if (/steady traffic from|regions parted/.test(reason)) this.#cluster.note("splits by region");
    }
  }

  #noteFailover(who: string, cell: number, { tree, rendezvous, succession }: Directory): void {
    const cluster = this.#cluster;
    cluster.note(`failover: ${who}`);
    if (who === "inner cell") return;
    const isLeaf = who === "leaf";
    const loss = { time: cluster.scheduler.now, host: isLeaf ? cellOf(tree, cell)?.host : hostIn(rendezvous) };
    const other = this.#last[isLeaf ? "rendezvous" : "leaf"];
    const happened = {
      // The one before is still lost: it has not rejoined, or has not been erased.
      "in a row": isLeaf
        ? hasLeafAway(tree) && this.#successors.has(cell)
        : this.#last[who] !== undefined && succession.former.length > 0,
      "of leaf and rendezvous together":
        other !== undefined && other.host === loss.host && loss.time < other.time + togetherMs,
      "in a handover": isLeaf ? handoverOf(tree, cell) !== undefined : tree.handovers.length > 0,
      "in a settling": this.#underWay.settling,
      "in a rebuild": this.#underWay.rebuild,
    };
    for (const [what, did] of Object.entries(happened)) if (did) cluster.note(`failovers ${what}`);
    this.#last[who] = loss;
    if (!isLeaf) Object.assign(this.#underWay, { settling: false, rebuild: false });
  }
}
