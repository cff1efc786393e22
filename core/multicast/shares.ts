import { Batch } from "../batch/batch.ts";
import { selectRows } from "../batch/select.ts";
import { getOrCreate } from "../lists.ts";
import type { Item, ItemPick, ReadingsItem, Share } from "../protocol/messages/delivery.ts";

/**
 * Groups gateways that want exactly the same items into one destination list. A gateway then forwards only what it
 * wants itself, and gets its whole share in one message, in order.
 */
export function sharesOf(wanted: ReadonlyMap<string, ItemPick[]>): Share[] {
  const shares = new Map<string, Share>();
  for (const gateway of [...wanted.keys()].sort()) {
    const picks = wanted.get(gateway)!;
    getOrCreate(shares, JSON.stringify(picks), (): Share => ({ picks, gateways: [] })).gateways.push(gateway);
  }
  return [...shares.values()];
}

export function pickItems(items: Item[], picks: ItemPick[]): Item[] {
  return picks.map(([index, rows]) => (rows ? narrowItem(items[index] as ReadingsItem, rows) : items[index]!));
}

const batches = new WeakMap<Uint8Array, Batch>();

/** An item's readings. The batch is decoded once and cached. */
export function batchOf({ batch: bytes }: ReadingsItem): Batch {
  return getOrCreate(batches, bytes, () => new Batch(bytes));
}

/** The item with only these rows of its batch. `rows` must ascend and not be empty. */
export function narrowItem(item: ReadingsItem, rows: ArrayLike<number>): ReadingsItem {
  if (rows.length === item.rows.length) return item;
  const kept = Uint16Array.from(rows);
  return { ...item, batch: selectRows(batchOf(item), kept), rows: kept.map((row) => item.rows[row]!) };
}

export function allRows(count: number): Uint16Array {
  const rows = new Uint16Array(count);
  for (let row = 0; row < count; row++) rows[row] = row;
  return rows;
}
