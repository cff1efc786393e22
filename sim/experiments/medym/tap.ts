import { Batch } from "../../../core/batch/batch.ts";
import type { Delivery, Item, MatchRequest, Multicast } from "../../../core/protocol/messages/delivery.ts";
import type { IngestCall } from "../../../core/protocol/messages/messages.ts";
import type { Host } from "../../../core/protocol/regions.ts";
import { columnOf, valueAt } from "../../../core/sql/evaluate/cursor.ts";
import type { Cluster } from "../../platform/cluster.ts";
import type { Message } from "../../platform/message.ts";
import { type CallKind, kindOf } from "../../platform/methods.ts";
import { bytesOf, Totals, Traffic } from "./traffic.ts";

/** What the roles sent during one part of the experiment. */
export class Recording {
  readonly traffic = new Traffic();
  /** By `role.method`, with the calls that `traffic` leaves out. */
  readonly calls = new Totals();
  readonly bytes = new Totals();
  /** The part of the bytes that names destinations. */
  listBytes = 0;
  /** By gateway, the change that its calls are charged to. Other calls are traffic only if they carry readings. */
  readonly changes = new Map<string, number>();
}

/** What is known of a reading when it is sent. */
export interface Sent {
  host: Host;
  gateways: ReadonlySet<string>;
}

/**
 * Meters the cluster's calls and replies. Workers have no names, so all of one kind on one host count as one server:
 * the entry Worker is on the sender's host, and the multicast Worker on its caller's.
 */
export class Tap {
  recording: Recording | undefined;
  /** By serial. */
  readonly sent = new Map<number, Sent>();
  /** Readings that reached a gateway with no matching subscription. Counted even when not recording. */
  strays = 0;
  /** Keyed by `originKey`. */
  readonly #multicastHosts = new Map<string, Host>();
  readonly #onReply = new WeakMap<Message, (bytes: number) => void>();

  constructor(cluster: Cluster) {
    cluster.taps.push((message) => this.#see(message));
    cluster.observers.push((message, reply) => this.#onReply.get(message)?.(bytesOf(reply)));
  }

  #see(message: Message): void {
    const { role, envelope } = message;
    const kind = kindOf(message);
    const serials = batchesIn(kind, envelope.request).flatMap(serialsOf);
    if (role === "gateway")
      this.strays += serials.filter((serial) => !this.sent.get(serial)!.gateways.has(message.name)).length;
    const { from, to } = this.#endsOf(message, serials);
    const { recording } = this;
    if (!recording) return;

    const change = recording.changes.get(from);
    const subjects = change === undefined ? serials : [change];
    const bytes = bytesOf(envelope);
    recording.calls.add(kind, 1);
    recording.bytes.add(kind, bytes);
    recording.listBytes += listBytesOf(kind, envelope.request);
    if (subjects.length > 0) recording.traffic.call({ from, to, subjects, bytes });
    this.#onReply.set(message, (replyBytes) => {
      recording.bytes.add(kind, replyBytes);
      if (subjects.length > 0) recording.traffic.charge(to, from, replyBytes);
    });
  }

  #endsOf({ from, fromName, role, name, envelope }: Message, serials: number[]): { from: string; to: string } {
    if (role === "multicast") {
      const { items, from: host } = envelope.request as Multicast;
      for (const item of items) this.#multicastHosts.set(originKey(item), host);
      return { from: fromName, to: `workers/multicast@${host}` };
    }
    if (from === "multicast") {
      const host = this.#multicastHosts.get(originKey((envelope.request as Delivery).items[0]!));
      return { from: `workers/multicast@${host}`, to: name };
    }
    return { from: from === "worker" ? `workers/entry@${this.sent.get(serials[0]!)?.host}` : fromName, to: name };
  }
}

const originKey = ({ origin, sequence }: Item) => `${origin} ${sequence}`;

function batchesIn(kind: CallKind, request: unknown): Uint8Array[] {
  if (kind === "cell.ingest") return [(request as IngestCall).batch].filter((batch) => batch !== null);
  if (kind !== "matcher.match" && kind !== "multicast.send" && kind !== "gateway.deliver") return [];
  return (request as MatchRequest | Multicast | Delivery).items.flatMap((item) =>
    item.type === "readings" ? [item.batch] : [],
  );
}

function serialsOf(bytes: Uint8Array): number[] {
  const batch = new Batch(bytes);
  const column = columnOf(batch, "serial");
  return Array.from({ length: batch.count }, (_, row) => valueAt(batch, column, row) as number);
}

function listBytesOf(kind: CallKind, request: unknown): number {
  if (kind === "multicast.send") return bytesOf((request as Multicast).shares) - bytesOf([]);
  return kind === "gateway.deliver" ? bytesOf((request as Delivery).list) - bytesOf([]) : 0;
}
