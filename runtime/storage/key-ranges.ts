import { firstIndex } from "../../core/lists.ts";
import { sizes } from "../../core/protocol/limits.ts";
import type { RangeRows } from "../../core/protocol/messages/replication.ts";
import type { KeyRange, Store } from "../port.ts";

const rowsPerPieceMax = 4096;

/** Past this many ranges, neighbours are merged, so the unchanged keys between them are sent too. */
const rangesMax = 512;

/** Adds a range to a list of sorted, disjoint ranges, and returns such a list. */
export function withRange(ranges: KeyRange[], { from, to }: KeyRange): KeyRange[] {
  const start = firstIndex(ranges, (range) => range.to >= from);
  const end = firstIndex(ranges, (range) => range.from > to);
  const [first, last] = start < end ? [ranges[start]!.from, ranges[end - 1]!.to] : [from, to];
  const all = ranges.toSpliced(start, end - start, { from: first < from ? first : from, to: last > to ? last : to });
  if (all.length <= rangesMax) return all;
  return all.flatMap((range, index) =>
    index % 2 === 0 ? [{ from: range.from, to: (all[index + 1] ?? range).to }] : [],
  );
}

export function covers(ranges: KeyRange[], { from, to }: KeyRange): boolean {
  return ranges.some((range) => range.from <= from && to <= range.to);
}

/** Reads as many rows from the ranges as fit in one message, and returns the ranges that are left. */
export function readRanges(store: Store, all: KeyRange[]): { ranges: RangeRows[]; rest: KeyRange[] } {
  const ranges: RangeRows[] = [];
  let [bytes, count] = [0, 0];
  for (const [index, { from, to }] of all.entries()) {
    const range: RangeRows = { from, to, rows: [] };
    ranges.push(range);
    for (const key of store.keys({ from, to }, { limit: rowsPerPieceMax + 1 - count })) {
      if (bytes >= sizes.messageBytes || count === rowsPerPieceMax) {
        range.to = key;
        return { ranges, rest: [{ from: key, to }, ...all.slice(index + 1)] };
      }
      const value = store.get(key)!;
      range.rows.push([key, value]);
      bytes += value.length;
      count++;
    }
  }
  return { ranges, rest: [] };
}
