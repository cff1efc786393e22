import { narrowItem } from "../../../core/multicast/shares.ts";
import { headingOf } from "../../../core/protocol/data/result.ts";
import type { Item, ReadingsItem } from "../../../core/protocol/messages/delivery.ts";
import { incarnationOf } from "../../../core/protocol/names.ts";
import { under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";

const prefix = "heard/";
/** An origin is forgotten after this much silence. That is safe, since it stops retrying a message within minutes. */
const silentMsMax = 86_400_000;

type Window = { version: number; start: number };

interface OriginProgress {
  /** Everything up to this sequence number has been received. */
  settled: number;
  /** For each later entry of a leaf's log, a bitmap of the rows received, since partitions deliver rows apart. */
  rows: Map<number, Uint8Array>;
  /** When the newest open result was made. It is not stored: losing it costs one stale open result at worst. */
  openedAt: number;
  /** By topic, the newest window of the closed results after sequence `closedAfter`. These are not stored either. */
  closed: Map<string, Window>;
  closedAfter: number;
}

interface StoredProgress {
  settled: number;
  entries: [sequence: number, bytes: number][];
  at: number;
}

/** Drops repeated deliveries, by origin, sequence number and row. Unsaved changes are recovered from the log. */
export class RepeatFilter {
  readonly #records: Records;
  readonly #origins = new Map<string, OriginProgress>();
  readonly #unsaved = new Set<string>();

  constructor(records: Records) {
    this.#records = records;
  }

  /** Returns the part of the item that is new, and records it as received. */
  fresh(item: Item): Item | undefined {
    const progress = this.#of(item.origin);
    if (item.type === "open") {
      if (this.isOvertaken(item) || item.madeAt < progress.openedAt) return undefined;
      progress.openedAt = item.madeAt;
      return item;
    }
    if (item.sequence <= progress.settled) return undefined;
    this.#unsaved.add(item.origin);
    if (item.type === "closed") {
      const [heading, newest] = [headingOf(item.json), progress.closed.get(item.topic)];
      if (!newest || isLater(heading, newest)) progress.closed.set(item.topic, heading);
    }
    // Everything except readings arrives in order.
    const settled = item.type === "readings" ? item.settled : item.sequence;
    if (settled > progress.settled) {
      progress.settled = settled;
      for (const sequence of progress.rows.keys()) if (sequence <= settled) progress.rows.delete(sequence);
    }
    return item.type === "readings" ? freshRows(progress, item) : item;
  }

  /** Whether an open result's window may have closed since. Results of older windows, as of a backfill, do not count. */
  isOvertaken(item: Item): boolean {
    const { settled, closed, closedAfter } = this.#of(item.origin);
    if (item.type !== "open" || item.sequence >= settled) return false;
    const newest = closed.get(item.topic);
    return item.sequence < closedAfter || (newest !== undefined && !isLater(headingOf(item.json), newest));
  }

  save(now: number): void {
    for (const origin of this.#unsaved) {
      const { settled, rows } = this.#of(origin);
      if (this.#records.first(under(prefix + origin)) === undefined) this.#forgetSilent(incarnationOf(origin), now);
      const entries = [...rows].map(([sequence, bits]): [number, number] => [sequence, bits.length]);
      this.#records.put(prefix + origin, { settled, entries, at: now } satisfies StoredProgress, ...rows.values());
    }
    this.#unsaved.clear();
  }

  forget(incarnation: string): void {
    this.#records.deleteRange(under(`${prefix}${incarnation}/`));
    for (const origin of this.#origins.keys()) if (incarnationOf(origin) === incarnation) this.#drop(origin);
  }

  #of(origin: string): OriginProgress {
    if (!this.#origins.has(origin)) {
      const stored = this.#records.read<StoredProgress>(prefix + origin);
      const rows = new Map<number, Uint8Array>();
      let end = 0;
      for (const [sequence, length] of stored?.value.entries ?? []) {
        end += length;
        rows.set(sequence, stored!.bytes.slice(end - length, end));
      }
      const settled = stored?.value.settled ?? 0;
      this.#origins.set(origin, { settled, rows, openedAt: 0, closed: new Map(), closedAfter: settled });
    }
    return this.#origins.get(origin)!;
  }

  #forgetSilent(incarnation: string, now: number): void {
    for (const key of this.#records.keys(under(`${prefix}${incarnation}/`))) {
      const origin = key.slice(prefix.length);
      if (this.#unsaved.has(origin) || now - this.#records.get<StoredProgress>(key)!.at <= silentMsMax) continue;
      this.#records.delete(key);
      this.#drop(origin);
    }
  }

  #drop(origin: string): void {
    this.#origins.delete(origin);
    this.#unsaved.delete(origin);
  }
}

function isLater(left: Window, right: Window): boolean {
  return (left.version - right.version || left.start - right.start) > 0;
}

function freshRows(progress: OriginProgress, item: ReadingsItem): Item | undefined {
  const earlier = progress.rows.get(item.sequence) ?? new Uint8Array(0);
  const bits = new Uint8Array(Math.max(earlier.length, (item.rows.at(-1)! >> 3) + 1));
  bits.set(earlier);
  progress.rows.set(item.sequence, bits);
  const fresh: number[] = [];
  for (let index = 0; index < item.rows.length; index++) {
    const row = item.rows[index]!;
    if ((bits[row >> 3]! & (1 << (row & 7))) === 0) fresh.push(index);
    bits[row >> 3]! |= 1 << (row & 7);
  }
  return fresh.length > 0 ? narrowItem(item, fresh) : undefined;
}
