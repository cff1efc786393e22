import { multicast } from "../../cluster/multicast/multicast.ts";
import type { Placer } from "../../cluster/placement/placer.ts";
import { sizes } from "../../core/protocol/limits.ts";
import type { ItemPick, ReadingsItem } from "../../core/protocol/messages/delivery.ts";
import type { Port } from "../../runtime/port.ts";

/** How long a busy matcher waits for more callers. */
const gatherMs = 3;

interface PendingMulticast {
  items: ReadingsItem[];
  wanted: Map<string, ItemPick[]>;
  bytes: number;
  endsAt: number;
}

/** Starts multicasts: at once when none is under way, and else several callers' together, for fewer and fuller frames. */
export class MulticastBatcher {
  readonly #port: Port;
  readonly #placer: Placer;
  readonly #gathering = new Map<string, PendingMulticast & { missed: Promise<string[]> }>();
  #underWay = 0;

  constructor(port: Port, placer: Placer) {
    this.#port = port;
    this.#placer = placer;
  }

  /** Only callers of one `kind` travel together, so that none waits for a gateway that it has left out. */
  async send(items: ReadingsItem[], wanted: Map<string, ItemPick[]>, kind: string, endsAt: number): Promise<string[]> {
    if (wanted.size === 0) return [];
    const bytes = items.reduce((sum, { batch }) => sum + batch.length, 0);
    if (this.#underWay === 0 && !this.#gathering.has(kind)) return this.#depart({ items, wanted, bytes, endsAt });

    const gathering = this.#gathering.get(kind);
    const departure =
      gathering && gathering.bytes + bytes <= sizes.messageBytes ? gathering : this.#gather(kind, endsAt);
    const first = departure.items.length;
    for (const [gateway, picks] of wanted) {
      const moved = picks.map(([index, ...rows]): ItemPick => [first + index, ...rows]);
      departure.wanted.set(gateway, [...(departure.wanted.get(gateway) ?? []), ...moved]);
    }
    departure.items.push(...items);
    departure.bytes += bytes;
    departure.endsAt = Math.min(departure.endsAt, endsAt);
    return (await departure.missed).filter((gateway) => wanted.has(gateway));
  }

  #gather(kind: string, endsAt: number) {
    const missed = this.#port.sleep(gatherMs).then((): Promise<string[]> => {
      if (this.#gathering.get(kind) === departure) this.#gathering.delete(kind);
      return this.#depart(departure);
    });
    const departure = { items: [] as ReadingsItem[], wanted: new Map<string, ItemPick[]>(), bytes: 0, endsAt, missed };
    this.#gathering.set(kind, departure);
    return departure;
  }

  async #depart({ items, wanted, endsAt }: PendingMulticast): Promise<string[]> {
    this.#underWay++;
    const missed = await multicast(this.#port, this.#placer.space, items, wanted, endsAt - this.#port.now());
    this.#underWay--;
    return missed;
  }
}
