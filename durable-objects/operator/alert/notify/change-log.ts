import { LRUCache } from "lru-cache";
import type { AlertChange } from "../../../../core/protocol/metadata/alerts.ts";
import type { Receiver } from "../../../../core/protocol/metadata/receivers.ts";
import { before, between, numberEnding, sortable } from "../../../../runtime/storage/keys.ts";
import type { Records } from "../../../../runtime/storage/records.ts";

const prefixes = { page: "changes/", deliveries: "deliveries/" } as const;
/** So that a page, and one receiver's deliveries of it, are each billed as one row. */
const pageMax = { items: 64, characters: 14_000 } as const;
/** What a `Delivery` is taken to store. */
const deliveryBytes = 128;

export interface Item {
  /** Identifies the group. It is short, and fit to be part of a storage key. */
  key: string;
  change: AlertChange;
  /** It goes only into the history. */
  muted?: boolean;
  /** The ids of the receivers that it is for, if that is not all of them. */
  to?: string[];
  /** The number in its `webhook-id`, if an earlier release queued it. Otherwise that is its sequence. */
  number?: number;
}

export const isFor = ({ muted, to }: Item, receiver: string) => !muted && (to?.includes(receiver) ?? true);

interface Page {
  at: number;
  /** How long the queues had been paused by then, in all. */
  pausedMs: number;
  /** The alert's receivers at that time. */
  receivers: Pick<Receiver, "id" | "format">[];
  bytes: number;
  items: Item[];
}

export interface Entry extends Item, Pick<Page, "at" | "pausedMs" | "receivers"> {
  sequence: number;
  /** The sequences of its page are `from ≤ sequence < to`. */
  page: { from: number; to: number; bytes: number };
}

/** How far one entry is with one receiver. An entry that the receiver's queue has not reached has none. */
export interface Delivery {
  state: "waiting" | "delivered" | "abandoned";
  attempts: number;
  /** These three are of the last attempt. */
  time: string | null;
  status: number | null;
  error: string | null;
  /** Its place in the `Backlog`'s schedule. */
  due?: string | undefined;
}

export const untried: Delivery = { state: "waiting", attempts: 0, time: null, status: null, error: null };

export interface LogState {
  /** The log holds the sequences `start ≤ sequence < end`. */
  start: number;
  end: number;
  bytes: number;
  /** The length of all the pauses that have ended, and the start of one that has not. */
  pausedMs: number;
  pausedAt: number | null;
}

/**
 * An alert's changes in order, with their deliveries. It is both the history and the content of every receiver's queue.
 * Changes are stored in pages, so a burst writes few rows.
 */
export class ChangeLog {
  readonly state: LogState;
  readonly #records: Records;
  readonly #pages = new LRUCache<number, Entry[]>({ max: 8 });
  #recent: Entry[] = [];
  #startAt: number | undefined;
  readonly #deliveries = new LRUCache<string, (Delivery | null)[]>({ max: 16 });
  readonly #unsaved = new Map<string, (Delivery | null)[]>();

  constructor(records: Records, state: LogState) {
    this.#records = records;
    this.state = state;
  }

  append(items: Item[], to: Receiver[], at: number): void {
    const receivers = to.map(({ id, format }) => ({ id, format }));
    for (let from = 0, next = 0; from < items.length; from = next) {
      let characters = 0;
      while (next < items.length && next - from < pageMax.items && characters < pageMax.characters)
        characters += JSON.stringify(items[next++]).length;
      const bytes = characters + (1 + (next - from) * receivers.length) * deliveryBytes;
      const page: Page = { at, pausedMs: this.#pausedMsBy(at), receivers, bytes, items: items.slice(from, next) };
      this.#records.add(prefixes.page + sortable(this.state.end), page);
      this.state.end += next - from;
      this.state.bytes += bytes;
    }
  }

  /** Entries do not age while the queues are paused. */
  setPaused(paused: boolean, now: number): void {
    if (paused) this.state.pausedAt ??= now;
    else Object.assign(this.state, { pausedMs: this.#pausedMsBy(now), pausedAt: null });
  }

  ageOf({ at, pausedMs }: Entry, now: number): number {
    return now - at - (this.#pausedMsBy(now) - pausedMs);
  }

  /** When the first entry was added. The log must not be empty. */
  get startAt(): number {
    this.#startAt ??= this.at(this.state.start).at;
    return this.#startAt;
  }

  /** The log must hold that sequence. */
  at(sequence: number): Entry {
    const recent = this.#recent[sequence - (this.#recent[0]?.sequence ?? 0)];
    if (recent) return recent;
    const key = this.#records.last(before(prefixes.page, sequence + 1))!;
    const from = numberEnding(key);
    this.#recent = this.#pages.get(from) ?? this.#readPage(key, from);
    return this.#recent[sequence - from]!;
  }

  deliveryOf(entry: Entry, receiver: string): Delivery | undefined {
    return this.#deliveriesAt(deliveriesKey(entry, receiver))[entry.sequence - entry.page.from] ?? undefined;
  }

  /** It is stored by the next `save`. */
  setDelivery(entry: Entry, receiver: string, delivery: Delivery): void {
    const key = deliveriesKey(entry, receiver);
    const deliveries = this.#deliveriesAt(key);
    deliveries[entry.sequence - entry.page.from] = delivery;
    this.#unsaved.set(key, deliveries);
  }

  save(): void {
    for (const [key, deliveries] of this.#unsaved) this.#records.put(key, deliveries);
    this.#unsaved.clear();
  }

  dropFirstPage(): void {
    const { from, to, bytes } = this.at(this.state.start).page;
    this.save();
    for (const prefix of Object.values(prefixes)) this.#records.deleteRange(between(prefix, from, to));
    this.state.start = to;
    this.state.bytes -= bytes;
    this.#startAt = undefined;
  }

  #pausedMsBy(now: number): number {
    return this.state.pausedMs + now - (this.state.pausedAt ?? now);
  }

  #readPage(key: string, from: number): Entry[] {
    const { at, pausedMs, receivers, bytes, items } = this.#records.get<Page>(key)!;
    const page = { from, to: from + items.length, bytes };
    const entries = items.map((item, index) => ({ ...item, sequence: from + index, at, pausedMs, receivers, page }));
    if (bytes < 4 * pageMax.characters) this.#pages.set(from, entries);
    return entries;
  }

  #deliveriesAt(key: string): (Delivery | null)[] {
    const deliveries = this.#unsaved.get(key) ?? this.#deliveries.get(key) ?? this.#records.get(key) ?? [];
    this.#deliveries.set(key, deliveries);
    return deliveries;
  }
}

const deliveriesKey = ({ page }: Entry, receiver: string) => `${prefixes.deliveries}${sortable(page.from)}/${receiver}`;
