import { type Directory, readingsTopic, watchersOf } from "../../core/protocol/directory.ts";
import { limits, sizes } from "../../core/protocol/limits.ts";
import type { DeliveryItem } from "../../core/protocol/messages.ts";
import type { PumpWork } from "../kit/pump.ts";
import type { Port } from "../port.ts";
import { type Log, type LogEntry, rowsOf } from "./log.ts";

/** Saved once an epoch at most. An older copy costs repeats, which the gateway drops. */
export interface ForwardingState {
  /** Every sequence up to this one has been delivered, was not watched, or has been given up. */
  through: number;
  /** The last sequence given up, until the gateway has heard of it. */
  gap: number | null;
}

/** Gets a leaf's log to those who subscribe to raw readings, in order and at least once. */
export class Forwarding implements PumpWork {
  readonly state: ForwardingState;
  readonly #port: Port;
  readonly #log: Log;
  readonly #owner: { readonly directory: Directory };

  constructor(port: Port, log: Log, owner: { readonly directory: Directory }, state: ForwardingState) {
    this.#port = port;
    this.#log = log;
    this.#owner = owner;
    this.state = state;
  }

  get gateways(): string[] {
    return watchersOf(this.#owner.directory, readingsTopic);
  }

  skipUnwatched({ watched, after, through }: LogEntry): void {
    if (!watched && this.state.through === after) this.state.through = through;
  }

  dueAt(): number {
    return this.state.through < this.#log.last || this.state.gap !== null ? 0 : Number.POSITIVE_INFINITY;
  }

  async send(deadlineMs: number): Promise<boolean> {
    const { gateways } = this;
    const { items, through } = gateways.length > 0 ? this.#collect() : { items: [], through: this.#log.last };
    if (items.length > 0) {
      const delivery = { origin: this.#port.name, items };
      const replies = await Promise.all(
        gateways.map((name) => this.#port.call("gateway", name, "deliver", delivery, deadlineMs)),
      );
      if (!replies.every((reply) => reply.ok)) {
        this.#giveUpOld();
        return false;
      }
    }
    this.state.through = through;
    this.state.gap = null;
    return true;
  }

  #collect(): { items: DeliveryItem[]; through: number } {
    const topic = readingsTopic;
    const items: DeliveryItem[] = [];
    let { through, gap } = this.state;
    if (gap !== null)
      items.push({ type: "gap", topic, sequence: gap, reason: "Readings could not be delivered in time." });
    let bytes = 0;
    for (const entry of this.#log.after(through)) {
      through = entry.through;
      if (!entry.watched || !entry.batch) continue;
      const rows = rowsOf(entry, { late: true });
      if (rows.length === 0) continue;
      items.push({ type: "readings", topic, sequence: through, batch: entry.batch.bytes, rows });
      bytes += entry.batch.bytes.length;
      if (bytes >= sizes.messageBytes) break;
    }
    return { items, through };
  }

  #giveUpOld(): void {
    for (const entry of this.#log.after(this.state.through)) {
      if (entry.acceptedAt > this.#port.now() - limits.deliveryMsMax) return;
      this.state.through = entry.through;
      if (entry.watched) this.state.gap = entry.through;
    }
  }
}
