import type { RangeRows } from "../../core/protocol/messages/replication.ts";
import type { KeyRange, Store } from "../../runtime/port.ts";
import { covers, readRanges, withRange } from "../../runtime/storage/key-ranges.ts";
import { under } from "../../runtime/storage/keys.ts";

/*
 * Copies a store to another object while it is still being written. `trackChanges` reports
 * the key ranges that are written, `StoreCopy` reads their current contents in pieces, and `applyPieces` writes those
 * at the other end. The caller carries the pieces, and must see that they are applied in order.
 */

const logKey = /^(.*\/)[0-9a-f]{13}$/;

/** A view of `store` that calls `changed`, in the same commit, with a range that covers each write. */
export function trackChanges(store: Store, changed: (range: KeyRange) => void): Store {
  const isEmpty = (range: KeyRange) => store.keys(range, { limit: 1 }).length === 0;
  return {
    get bytes() {
      return store.bytes;
    },
    get: (key) => store.get(key),
    keys: (range, options) => store.keys(range, options),
    put(key, value) {
      store.put(key, value);
      // An append to a log reports all later keys of the log too, so the next append is already covered.
      const log = logKey.exec(key)?.[1];
      const rest = log === undefined ? undefined : { from: `${key}!`, to: under(log).to };
      changed({ from: key, to: rest && isEmpty(rest) ? rest.to : `${key}!` });
    },
    delete(range) {
      if (isEmpty(range)) return;
      store.delete(range);
      changed(range);
    },
  };
}

/** The sender's side of one copy: which ranges the receiver lacks. One piece may be in flight at a time. */
export class StoreCopy {
  readonly #state: { ranges: KeyRange[] };
  /** What has changed since the piece in flight was read, or did not fit in it. */
  #unread: KeyRange[];

  /** `state.ranges` is kept covering every key that may differ at the receiver. The caller may store it. */
  constructor(state: { ranges: KeyRange[] }) {
    this.#state = state;
    this.#unread = state.ranges;
  }

  /** Records a write. */
  note(range: KeyRange): void {
    if (!covers(this.#unread, range)) this.#unread = withRange(this.#unread, range);
    if (!covers(this.#state.ranges, range)) this.#state.ranges = withRange(this.#state.ranges, range);
  }

  /** The next piece. If it is `final`, it makes the copy equal to the store as it is now. */
  read(store: Store): { ranges: RangeRows[]; final: boolean } {
    const { ranges, rest } = readRanges(store, this.#state.ranges);
    this.#unread = rest;
    return { ranges, final: rest.length === 0 };
  }

  /** Records whether the receiver accepted the piece. If not, its ranges will be read again. */
  settle(accepted: boolean): void {
    if (accepted) this.#state.ranges = this.#unread;
    else this.#unread = this.#state.ranges;
  }
}

/** Replaces the pieces' ranges in `store`. They come newest first, so that each row is written only once. */
export function applyPieces(store: Store, newestFirst: Iterable<RangeRows[]>): void {
  const decided: KeyRange[] = [];
  const undecided = (key: string) => !decided.some(({ from, to }) => from <= key && key < to);
  for (const ranges of newestFirst) {
    for (const { from, to, rows } of ranges) {
      const kept = new Set(rows.map(([key]) => key));
      for (const key of store.keys({ from, to }))
        if (!kept.has(key) && undecided(key)) store.delete({ from: key, to: `${key} ` });
      for (const [key, value] of rows) if (undecided(key)) store.put(key, value);
    }
    for (const { from, to } of ranges) decided.push({ from, to });
  }
}
