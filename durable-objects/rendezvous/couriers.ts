import { limits, sizes } from "../../core/protocol/limits.ts";
import type { DeliveryItem } from "../../core/protocol/messages.ts";
import type { Published } from "../../core/protocol/result.ts";
import type { PumpWork } from "../kit/pump.ts";
import type { Records } from "../kit/records.ts";
import type { Port } from "../port.ts";
import { Outbox } from "./outbox.ts";

/** Takes a query's closed results to its operator, and gives one up only when history would have dropped it too. */
export class OperatorCourier implements PumpWork {
  readonly outbox: Outbox<Published>;
  readonly #port: Port;
  readonly #name: string;
  readonly #retentionMs: () => number;

  constructor(port: Port, records: Records, name: string, retentionMs: () => number) {
    this.outbox = new Outbox(records, "operator", name);
    this.#port = port;
    this.#name = name;
    this.#retentionMs = retentionMs;
  }

  dueAt(): number {
    return this.outbox.empty ? Number.POSITIVE_INFINITY : 0;
  }

  async send(deadlineMs: number): Promise<boolean> {
    const queued = this.outbox.peek(({ json }) => json.length);
    const reply = await this.#port.call(
      "operator",
      this.#name,
      "record",
      { results: queued.map(({ item }) => item) },
      deadlineMs,
    );
    const settled = reply.ok || reply.code === "gone";
    if (settled) this.outbox.dropThrough(queued.at(-1)!.sequence);
    else Array.from(this.outbox.expire(this.#port.now() - this.#retentionMs()));
    return settled;
  }
}

export type Announcement = { topic: string } & ({ type: "closed"; json: string } | { type: "gap"; reason: string });
export type OpenResult = { topic: string } & Published;

/** Takes results to a gateway: closed ones durably and in order, open ones if they are still news. */
export class GatewayCourier implements PumpWork {
  readonly outbox: Outbox<Announcement>;
  readonly #port: Port;
  readonly #name: string;
  readonly #sequence: () => number;
  /** By topic and start, so a newer one takes an older one's place. */
  readonly #open = new Map<string, OpenResult>();

  constructor(port: Port, records: Records, name: string, sequence: () => number) {
    this.outbox = new Outbox(records, "gateway", name);
    this.#port = port;
    this.#name = name;
    this.#sequence = sequence;
  }

  offer(result: OpenResult): void {
    this.#open.set(`${result.topic}/${result.start}`, result);
  }

  /** The window has closed: an open result must not follow the closed one. */
  withdraw(topic: string, start: number): void {
    this.#open.delete(`${topic}/${start}`);
  }

  dueAt(): number {
    return this.outbox.empty && this.#open.size === 0 ? Number.POSITIVE_INFINITY : 0;
  }

  async send(deadlineMs: number): Promise<boolean> {
    const queued = this.outbox.peek((item) => (item.type === "closed" ? item.json.length : 0));
    const items = queued.length > 0 ? queued.map(({ sequence, item }) => ({ sequence, ...item })) : this.#takeOpen();
    const reply = await this.#port.call(
      "gateway",
      this.#name,
      "deliver",
      { origin: this.#port.name, items },
      deadlineMs,
    );
    if (!reply.ok) this.#giveUpOld();
    else if (queued.length > 0) this.outbox.dropThrough(queued.at(-1)!.sequence);
    return reply.ok;
  }

  #takeOpen(): DeliveryItem[] {
    const items: DeliveryItem[] = [];
    let characters = 0;
    for (const [key, { topic, json, madeAt }] of this.#open) {
      if (characters > sizes.messageBytes) break;
      characters += json.length;
      items.push({ type: "open", sequence: this.#sequence(), topic, json, madeAt });
      this.#open.delete(key);
    }
    return items;
  }

  /** Each topic's last expired message becomes a gap. */
  #giveUpOld(): void {
    const expired = this.outbox.expire(this.#port.now() - limits.deliveryMsMax);
    const lastByTopic = new Map<string, { sequence: number; queuedAt: number }>();
    for (const { item, sequence, queuedAt } of expired) lastByTopic.set(item.topic, { sequence, queuedAt });
    const reason = "Results could not be delivered in time. They are in the query's history.";
    for (const [topic, place] of lastByTopic) this.outbox.push({ ...place, item: { type: "gap", topic, reason } });
  }
}
