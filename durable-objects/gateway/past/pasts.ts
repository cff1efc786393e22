import { limits } from "../../../core/protocol/limits.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import { randomId } from "../../../runtime/calls.ts";
import type { Port } from "../../../runtime/port.ts";
import { under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { Past } from "./past.ts";

const prefix = "past/";
const releasedKey = "pastsReleased";
/** Of the records that no subscription holds, the oldest are dropped past this many. Their cursors get a `gap`. */
const releasedMax = 4 * limits.socketsPerGateway;
const createdPerSweepMax = 256;

/** Stores what subscriptions were sent of the past. A record outlives its subscription, so that a cursor can resume. */
export class Pasts {
  readonly #port: Port;
  readonly #records: Records;
  readonly #inUse: () => Set<string>;
  readonly #cache = new Cache<Past>();
  #created = 0;

  /** `inUse` gives the ids that subscriptions hold. */
  constructor(port: Port, records: Records, inUse: () => Set<string>) {
    this.#port = port;
    this.#records = records;
    this.#inUse = inUse;
  }

  get(id: string): Past | undefined {
    const cached = this.#cache.get(id);
    const past = cached ?? this.#records.get<Past>(prefix + id);
    if (past && !cached) this.#remember(id, past, this.#records.sizeOf(prefix + id));
    return past;
  }

  /** Returns the record's id, which a subscription must hold before the next await. */
  create(past: Past): string {
    if (++this.#created > createdPerSweepMax) this.sweep();
    const id = randomId(this.#port).slice(0, 12);
    this.put(id, past);
    return id;
  }

  /** Returns the record's size in bytes. */
  put(id: string, past: Past): number {
    const bytes = this.#records.put(prefix + id, past);
    this.#remember(id, past, bytes);
    return bytes;
  }

  /** To be called when a subscription takes up a record that another may have released. */
  hold(id: string): void {
    const { [id]: releasedAt, ...others } = this.#released;
    if (releasedAt !== undefined) this.#records.put(releasedKey, others);
  }

  /** Notes which records have been released, and deletes those that no cursor can need any more. */
  sweep(): void {
    this.#created = 0;
    const ids = this.#records.keys(under(prefix)).map((key) => key.slice(prefix.length));
    if (ids.length === 0) return;
    const [now, inUse, known] = [this.#port.now(), this.#inUse(), this.#released];
    const released = ids
      .filter((id) => !inUse.has(id))
      .map((id): [string, number] => [id, known[id] ?? now])
      .sort(([, left], [, right]) => right - left);
    const kept = released.filter(([, time], index) => index < releasedMax && now < time + 2 * limits.resumeMs);
    for (const [id] of released.slice(kept.length)) {
      this.#records.delete(prefix + id);
      this.#cache.delete(id);
    }
    if (kept.length < released.length || kept.some(([id]) => known[id] === undefined))
      this.#records.put(releasedKey, Object.fromEntries(kept));
  }

  /** By id, when each record was first found to have no subscription. */
  get #released(): Record<string, number> {
    return this.#records.get(releasedKey) ?? {};
  }

  #remember(id: string, past: Past, bytes: number): void {
    this.#cache.set(id, past, 256 + 4 * bytes);
  }
}
