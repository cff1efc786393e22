import { Batch } from "../core/batch/batch.ts";
import type { Directory } from "../core/protocol/directory.ts";
import type { Ingest, RequestOf, Transfer } from "../core/protocol/messages.ts";
import { idOf, incarnationOf } from "../core/protocol/names.ts";
import type { Tagged } from "../core/protocol/register.ts";
import type { Edit } from "../core/tree/edits.ts";
import { ownerOf } from "../core/tree/slots.ts";
import { cellOf, handoverOf, type Tree } from "../core/tree/tree.ts";
import { readingsBySlot } from "../durable-objects/cell/census.ts";
import type { Cluster, Message } from "./cluster.ts";
import { chosenDirectory } from "./registers.ts";

/** Watches a cluster's messages: checks that only a slot's owner accepts for it, and counts the tree's rare branches. */
export class TreeWatch {
  readonly #cluster: Cluster;
  readonly #accepted = new Set<string>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    cluster.observers.push((message, reply) => this.#observe(message, reply as Record<string, unknown>));
  }

  /** As its register has it now, which nobody inside the system can know. */
  treeOf(objectName: string): Tree | undefined {
    return chosenDirectory(this.#cluster, incarnationOf(objectName))?.tree;
  }

  /** Which step of a handover a message is, if any. Ask before it arrives. */
  stepOf({ from, fromName, name, envelope: { method, request } }: Message): string | undefined {
    if (from !== "cell" || !["take", "swap", "edit"].includes(method)) return undefined;
    const tree = this.treeOf(name);
    const id = idOf(fromName);
    const handover = tree && handoverOf(tree, id);
    if (method === "take")
      return handover && `${handover.type}: ${(request as Transfer).sources ? "send frozen" : "copy"}`;
    if (method === "edit")
      return (request as { edit: Edit }).edit.type === "commit" ? handover && `${handover.type}: commit` : undefined;
    const next = ((request as RequestOf<"directory", "swap">).next.value as Directory).tree;
    const begun = handoverOf(next, id);
    if (!tree || Boolean(begun) === Boolean(handover))
      return next.cells.some((cell) => cell.id === id) ? undefined : "retire";
    if (begun) return `${begun.type}: begin`;
    return `${handover!.type}: abort`;
  }

  #observe(message: Message, reply: Record<string, unknown>): void {
    const cluster = this.#cluster;
    const { role, envelope } = message;
    if (reply.applied === false)
      cluster.note(role === "cell" ? "parcels refused through an inner cell" : "parcels refused");
    if (reply.applied === true && role === "cell") cluster.note("parcels through an inner cell");
    if (reply.taken === false) cluster.note("stale transfers");
    if (envelope.method === "swap" && message.step !== undefined) {
      const won = (reply.held as Tagged | null)?.tag === (envelope.request as RequestOf<"directory", "swap">).next.tag;
      if (won) cluster.note(message.step);
    }
    if (envelope.method === "edit" && message.step !== undefined && reply.ok) cluster.note(message.step);
    if (envelope.method !== "ingest") return;
    if (reply.ok) this.#checkOwner(message.name, envelope.request as Ingest);
    else cluster.note(`ingest refused: ${reply.code}`);
  }

  #checkOwner(leaf: string, { callId, region, batch, rejections }: Ingest): void {
    // A repeated call may be given its first answer again.
    if (this.#accepted.has(callId)) return;
    this.#accepted.add(callId);
    const tree = this.treeOf(leaf);
    if (tree && cellOf(tree, idOf(leaf))?.deposed) {
      this.#cluster.note("requests taken by a deposed leaf");
      return;
    }
    const owners = tree?.owners;
    for (const slot of readingsBySlot(region, batch && new Batch(batch), rejections).keys()) {
      const owner = owners && ownerOf(owners, slot);
      if (owner !== idOf(leaf)) this.#cluster.bugs.push(`${leaf} accepted for slot ${slot}, which is cell ${owner}'s.`);
    }
  }
}
