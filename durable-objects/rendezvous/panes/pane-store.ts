import type { KeyRange } from "../../../runtime/port.ts";
import { under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";

/** Stores panes and blocks, and counts their bytes by key prefix, which stands for a pane set or a query. */
export class PaneStore {
  /** For reading only. */
  readonly records: Records;
  /** Whether `bytes` has changed. Whoever clears this must store `bytes` in the same commit. */
  unsaved = false;
  readonly bytes: Record<string, number>;

  constructor(records: Records, bytes: Record<string, number>) {
    this.records = records;
    this.bytes = bytes;
  }

  put(prefix: string, key: string, value: unknown): void {
    this.#count(prefix, -this.records.sizeOf(key));
    this.#count(prefix, this.records.put(key, value));
  }

  delete(prefix: string, range: KeyRange): void {
    const keys = this.records.keys(range);
    if (keys.length === 0) return;
    for (const key of keys) this.#count(prefix, -this.records.sizeOf(key));
    this.records.deleteRange(range);
  }

  erase(prefix: string): void {
    this.records.deleteRange(under(prefix));
    this.#count(prefix, -(this.bytes[prefix] ?? 0));
  }

  #count(prefix: string, bytes: number): void {
    const total = (this.bytes[prefix] ?? 0) + bytes;
    if (total > 0) this.bytes[prefix] = total;
    else delete this.bytes[prefix];
    this.unsaved ||= bytes !== 0;
  }
}
