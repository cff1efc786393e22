import type { Delivery, DeliveryItem } from "../../core/protocol/messages.ts";
import { under } from "../kit/keys.ts";
import type { Records } from "../kit/records.ts";

const prefix = "heard/";

/** Drops what an origin sends twice, or what arrives behind something newer. */
export class Repeats {
  readonly #records: Records;
  /** When each origin made its newest open result. To lose this costs one stale open result at worst. */
  readonly #openedAt = new Map<string, number>();

  constructor(records: Records) {
    this.#records = records;
  }

  /** Hands on the new items first and writes afterwards, so that no frame waits for the write. */
  once({ origin, items }: Delivery, handle: (item: DeliveryItem) => void): void {
    const heardBefore = this.#records.get<number>(prefix + origin) ?? 0;
    const openedBefore = this.#openedAt.get(origin) ?? 0;
    let heard = heardBefore;
    for (const item of items) {
      if (item.type === "open") {
        if (item.sequence < heard || item.madeAt < openedBefore) continue;
        this.#openedAt.set(origin, Math.max(item.madeAt, this.#openedAt.get(origin) ?? 0));
      } else if (item.sequence > heard) heard = item.sequence;
      else continue;
      handle(item);
    }
    if (heard > heardBefore) this.#records.put(prefix + origin, heard);
  }

  forget(incarnation: string): void {
    this.#records.deleteRange(under(`${prefix}${incarnation}/`));
    for (const origin of this.#openedAt.keys()) if (origin.startsWith(incarnation)) this.#openedAt.delete(origin);
  }
}
