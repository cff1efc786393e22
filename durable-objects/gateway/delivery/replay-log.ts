import { limits } from "../../../core/protocol/limits.ts";
import type { Item } from "../../../core/protocol/messages/delivery.ts";
import { before, numberEnding, onwards, sortable, under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";

const entryPrefix = "log/";
const segmentPrefix = "segment/";
const stateKey = "logState";
/** A cold start reads back the open segment, so these bound its work. */
const segmentSize = { entries: 256, bytes: 8 * 1024 * 1024 } as const;
const headingBytes = 160;

/** What was new in one delivery. */
export interface Entry {
  position: number;
  /** The views that it has something for. */
  views: string[];
  items: Item[];
  bytes: number;
}

/** A run of entries that is dropped as a whole. Its key is the position of its last entry. */
interface Segment {
  sealedAt: number;
  bytes: number;
  /** The last position at which each view has anything. */
  views: Record<string, number>;
}

interface State {
  /** The first position of the open segment. */
  open: number;
  /** The size of the sealed segments. */
  bytes: number;
  /** For each view, the last position that was dropped. So a quiet view's cursor stays valid, however old it is. */
  dropped: Record<string, number>;
  newest?: number;
}

/** A readings item is stored as its batch, padding to 8, its rows and padding again. */
type StoredItem = Item | (Omit<Item, "type"> & { type: "stored"; batchBytes: number; count: number });

const padding = (length: number) => new Uint8Array(-length & 7);

/** A gateway's log of recent deliveries, one row each, from which slow or reconnecting clients catch up. */
export class ReplayLog {
  readonly #records: Records;
  readonly #state: State;
  #open: Omit<Segment, "sealedAt"> = { bytes: 0, views: {} };
  #next: number;

  /** `recover` is called with each entry of the open segment. */
  constructor(records: Records, recover: (entry: Entry) => void) {
    this.#records = records;
    this.#state = records.get<State>(stateKey) ?? { open: 1, bytes: 0, dropped: {} };
    this.#next = this.#state.open;
    for (const key of records.walk(onwards(entryPrefix, this.#state.open))) {
      const entry = this.#read(numberEnding(key));
      this.#note(entry);
      recover(entry);
    }
  }

  /** The position of the next entry. */
  get next(): number {
    return this.#next;
  }

  /** When the newest item ever logged was made. */
  get newest(): number {
    return this.#state.newest ?? 0;
  }

  get sealDue(): boolean {
    return this.#next - this.#state.open >= segmentSize.entries || this.#open.bytes >= segmentSize.bytes;
  }

  append(views: string[], items: Item[]): Entry {
    const parts: Uint8Array[] = [];
    let bytes = views.join().length;
    const stored = items.map((item): StoredItem => {
      bytes += headingBytes + (item.type === "readings" ? item.batch.length : "json" in item ? item.json.length : 0);
      if (item.type !== "readings") return item;
      const { batch, rows, ...heading } = item;
      const rowBytes = new Uint8Array(rows.buffer, rows.byteOffset, rows.byteLength);
      parts.push(batch, padding(batch.length), rowBytes, padding(rowBytes.length));
      return { ...heading, type: "stored", batchBytes: batch.length, count: rows.length };
    });
    const entry = { position: this.#next, views, items, bytes };
    this.#records.add(entryPrefix + sortable(entry.position), { views, items: stored, bytes }, ...parts);
    this.#note(entry);
    return entry;
  }

  /** Whether all of the view's entries from `position` on are still in the log. */
  holds(view: string, position: number): boolean {
    return position > (this.#state.dropped[view] ?? 0) && position <= this.#next;
  }

  /** The first entry from `position` on that may have anything for the view. */
  seek(view: string, position: number): Entry | undefined {
    let from = position;
    for (const key of position < this.#state.open ? this.#records.walk(onwards(segmentPrefix, position)) : []) {
      if ((this.#records.get<Segment>(key)!.views[view] ?? 0) >= from) return this.#firstFrom(from);
      from = numberEnding(key) + 1;
    }
    return (this.#open.views[view] ?? 0) >= from ? this.#firstFrom(Math.max(from, this.#state.open)) : undefined;
  }

  /** Seals the open segment, and drops the oldest segments that are past the limits on age or size. */
  sealAndTrim(now: number, lives: (view: string) => boolean): void {
    const state = this.#state;
    let changed = this.#next > state.open;
    if (changed) {
      this.#records.add(segmentPrefix + sortable(this.#next - 1), { ...this.#open, sealedAt: now } satisfies Segment);
      state.open = this.#next;
      state.bytes += this.#open.bytes;
      this.#open = { bytes: 0, views: {} };
    }
    for (const key of this.#records.walk(under(segmentPrefix))) {
      const { sealedAt, bytes, views } = this.#records.get<Segment>(key)!;
      if (sealedAt > now - limits.gatewayLogMs && state.bytes <= limits.gatewayLogBytes) break;
      this.#records.delete(key);
      this.#records.deleteRange(before(entryPrefix, numberEnding(key) + 1));
      state.bytes -= bytes;
      Object.assign(state.dropped, views);
      changed = true;
    }
    if (!changed) return;
    state.dropped = Object.fromEntries(Object.entries(state.dropped).filter(([view]) => lives(view)));
    this.#records.put(stateKey, state);
  }

  #note({ position, views, items, bytes }: Entry): void {
    for (const { madeAt = 0 } of items) this.#state.newest = Math.max(this.newest, Math.ceil(madeAt));
    for (const view of views) this.#open.views[view] = position;
    this.#open.bytes += bytes;
    this.#next = position + 1;
  }

  #firstFrom(position: number): Entry {
    return this.#read(numberEnding(this.#records.first(onwards(entryPrefix, position))!));
  }

  #read(position: number): Entry {
    const { value, bytes } = this.#records.read<Omit<Entry, "items"> & { items: StoredItem[] }>(
      entryPrefix + sortable(position),
    )!;
    let end = 0;
    const take = (length: number) => {
      const part = bytes.subarray(end, end + length);
      end += length + padding(length).length;
      return part;
    };
    const items = value.items.map((item): Item => {
      if (item.type !== "stored") return item;
      const { batchBytes, count, ...heading } = item;
      const batch = take(batchBytes);
      return { ...heading, type: "readings", batch, rows: new Uint16Array(take(2 * count).slice().buffer) };
    });
    return { ...value, position, items };
  }
}
