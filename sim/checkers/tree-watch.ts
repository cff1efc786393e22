import { Batch } from "../../core/batch/batch.ts";
import type { HandoverPiece, IngestCall, RequestOf } from "../../core/protocol/messages/messages.ts";
import { idOf, incarnationOf } from "../../core/protocol/names.ts";
import { ownerOf } from "../../core/tree/slots.ts";
import { cellOf, handoverOf, type Tree } from "../../core/tree/tree.ts";
import { readingsBySlot } from "../../ingest/source-index.ts";
import type { Cluster } from "../platform/cluster.ts";
import type { Message } from "../platform/message.ts";
import { chosenDirectory } from "./registers.ts";

/** Watches a cluster's messages. Checks that only a slot's owner accepts its readings, and counts rare branches. */
export class TreeWatch {
  readonly #cluster: Cluster;
  readonly #accepted = new Set<string>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    cluster.observers.push((message, reply) => this.#observe(message, reply as Record<string, unknown>));
  }

  /** The current tree of the stream that an object belongs to. */
  treeOf(objectName: string): Tree | undefined {
    return chosenDirectory(this.#cluster, incarnationOf(objectName))?.tree;
  }

  /** Returns which step of a handover a message is, if any. Call it before the message is delivered. */
  stepOf({ from, fromName, name, envelope: { method, request } }: Message): string | undefined {
    if (from !== "cell" || (method !== "take" && method !== "edit")) return undefined;
    const tree = this.treeOf(name);
    const handover = tree && handoverOf(tree, idOf(fromName));
    if (method === "take")
      return handover && `${handover.type}: ${(request as HandoverPiece).sources ? "send frozen" : "copy"}`;
    const { edit } = request as RequestOf<"directory", "edit">;
    if (edit.type === "begin") return `${edit.taker.type}: begin`;
    if (edit.type === "commit" || edit.type === "abort") return handover && `${handover.type}: ${edit.type}`;
    return edit.type === "retire" ? "retire" : edit.type === "takeOver" ? "takeover" : undefined;
  }

  #observe(message: Message, reply: Record<string, unknown>): void {
    const cluster = this.#cluster;
    const { role, envelope } = message;
    if (reply.applied === false)
      cluster.note(role === "cell" ? "parcels refused through an inner cell" : "parcels refused");
    if (reply.applied === true && role === "cell") cluster.note("parcels through an inner cell");
    if (reply.taken === false)
      cluster.note(envelope.method === "take" ? "stale pieces of a handover" : "transfers refused");
    if (envelope.method === "dropRepeats" && reply.ok) cluster.note("repeats found in files", reply.removed as number);
    if (
      envelope.method === "transfer" &&
      reply.taken &&
      (envelope.request as RequestOf<"cell", "transfer">).transfers.some(({ readings }) => readings)
    )
      cluster.note("transfers of readings from a deposed leaf");
    if (envelope.method === "edit" && message.step !== undefined && reply.ok) cluster.note(message.step);
    if (envelope.method !== "ingest") return;
    if (reply.ok) this.#checkOwner(message.name, envelope.request as IngestCall);
    else cluster.note(`ingest refused: ${reply.code}`);
  }

  #checkOwner(leaf: string, { callId, region, batch, rejections }: IngestCall): void {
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
