import { multicast } from "../../cluster/multicast/multicast.ts";
import type { Placer } from "../../cluster/placement/placer.ts";
import { sizes } from "../../core/protocol/limits.ts";
import type { ItemPick, ReadingsItem } from "../../core/protocol/messages/delivery.ts";
import type { Port } from "../../runtime/port.ts";

/** How long a busy matcher waits for more callers. */
const batchMs = 3;

interface PendingMulticast {
  items: ReadingsItem[];
  wanted: Map<string, ItemPick[]>;
  bytes: number;
  endsAt: number;
}

/** Starts a multicast at once if none is under way, or else batches several callers', for fewer and fuller frames. */
export class MulticastBatcher {
  readonly #port: Port;
  readonly #placer: Placer;
  readonly #pending = new Map<string, PendingMulticast & { missed: Promise<string[]> }>();
  #underWay = 0;

  constructor(port: Port, placer: Placer) {
    this.#port = port;
    this.#placer = placer;
  }

  /** Returns the gateways missed. Only calls of one `kind` are batched, so none waits for a gateway it left out. */
  async send(items: ReadingsItem[], wanted: Map<string, ItemPick[]>, kind: string, endsAt: number): Promise<string[]> {
    if (wanted.size === 0) return [];
    const bytes = items.reduce((sum, { batch }) => sum + batch.length, 0);
    if (this.#underWay === 0 && !this.#pending.has(kind)) return this.#start({ items, wanted, bytes, endsAt });

    const open = this.#pending.get(kind);
    const pending = open && open.bytes + bytes <= sizes.messageBytes ? open : this.#openBatch(kind, endsAt);
    const first = pending.items.length;
    for (const [gateway, picks] of wanted) {
      const moved = picks.map(([index, ...rows]): ItemPick => [first + index, ...rows]);
      pending.wanted.set(gateway, [...(pending.wanted.get(gateway) ?? []), ...moved]);
    }
    pending.items.push(...items);
    pending.bytes += bytes;
    pending.endsAt = Math.min(pending.endsAt, endsAt);
    return (await pending.missed).filter((gateway) => wanted.has(gateway));
  }

  #openBatch(kind: string, endsAt: number) {
    const missed = this.#port.sleep(batchMs).then((): Promise<string[]> => {
      if (this.#pending.get(kind) === pending) this.#pending.delete(kind);
      return this.#start(pending);
    });
    const pending = { items: [] as ReadingsItem[], wanted: new Map<string, ItemPick[]>(), bytes: 0, endsAt, missed };
    this.#pending.set(kind, pending);
    return pending;
  }

  async #start({ items, wanted, endsAt }: PendingMulticast): Promise<string[]> {
    this.#underWay++;
    const { missed } = await multicast(this.#port, this.#placer.space, items, wanted, endsAt - this.#port.now());
    this.#underWay--;
    return missed;
  }
}
