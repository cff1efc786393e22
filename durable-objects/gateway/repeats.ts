import type { Delivery, DeliveryItem } from "../../core/protocol/messages.ts";
import { incarnationOf } from "../../core/protocol/names.ts";
import { under } from "../kit/keys.ts";
import type { Records } from "../kit/records.ts";

const prefix = "heard/";
/** Leaves come and go. An origin gives a message up within minutes, so one this long silent has none to repeat. */
const silentMsMax = 86_400_000;

interface Heard {
  sequence: number;
  at: number;
}

/** Drops what an origin sends twice, or what arrives behind something newer. */
export class Repeats {
  readonly #records: Records;
  /** When each origin made its newest open result. To lose this costs one stale open result at worst. */
  readonly #openedAt = new Map<string, number>();

  constructor(records: Records) {
    this.#records = records;
  }

  /** Hands on the new items first and writes afterwards, so that no frame waits for the write. */
  once({ origin, items }: Delivery, now: number, handle: (item: DeliveryItem) => void): void {
    const heardBefore = this.#records.get<Heard>(prefix + origin)?.sequence ?? 0;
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
    if (heard === heardBefore) return;
    this.#records.put(prefix + origin, { sequence: heard, at: now } satisfies Heard);
    if (heardBefore === 0) this.#forgetSilent(incarnationOf(origin), now);
  }

  forget(incarnation: string): void {
    this.#records.deleteRange(under(`${prefix}${incarnation}/`));
    for (const origin of this.#openedAt.keys()) if (origin.startsWith(incarnation)) this.#openedAt.delete(origin);
  }

  #forgetSilent(incarnation: string, now: number): void {
    for (const key of this.#records.keys(under(`${prefix}${incarnation}/`))) {
      if (now - this.#records.get<Heard>(key)!.at > silentMsMax) this.#records.delete(key);
    }
  }
}
