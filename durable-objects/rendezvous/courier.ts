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
  readonly #owner: { readonly retentionMs: number; readonly stable: number };

  constructor(
    port: Port,
    records: Records,
    name: string,
    owner: { readonly retentionMs: number; readonly stable: number },
  ) {
    this.outbox = new Outbox(records, "operator", name);
    this.#port = port;
    this.#name = name;
    this.#owner = owner;
  }

  dueAt(): number {
    return (this.outbox.first ?? Number.POSITIVE_INFINITY) <= this.#owner.stable ? 0 : Number.POSITIVE_INFINITY;
  }

  async send(deadlineMs: number): Promise<boolean> {
    const queued = this.outbox.peek(({ json }) => json.length, 0, this.#owner.stable);
    if (queued.length === 0) return false;
    const reply = await this.#port.call(
      "operator",
      this.#name,
      "record",
      { results: queued.map(({ item }) => item) },
      deadlineMs,
    );
    const settled = reply.ok || reply.code === "gone";
    if (settled) this.outbox.dropThrough(queued.at(-1)!.sequence);
    else Array.from(this.outbox.expire(this.#port.now() - this.#owner.retentionMs));
    return settled;
  }
}
