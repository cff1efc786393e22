import { compareToKey, decodePosition } from "../../../core/archive/reading-keys.ts";
import { firstIndex, getOrCreate } from "../../../core/lists.ts";
import { batchOf, narrowItem } from "../../../core/multicast/shares.ts";
import { headingOf } from "../../../core/protocol/data/result.ts";
import type { Item, ReadingsItem } from "../../../core/protocol/messages/delivery.ts";
import type { ReadingKey } from "../../../core/protocol/messages/scanner.ts";
import { idOf } from "../../../core/protocol/names.ts";
import type { Past, Stretch } from "./past.ts";

/** The sequence of a leaf that has retired: a cut has all of it. */
export const wholeLeaf = Number.MAX_SAFE_INTEGER;

/** For one origin, its sequence in the cut of each stretch, and the greatest of those. */
interface Sequences {
  byStretch: number[];
  greatest: number;
}

const sequences = new WeakMap<Past, Map<string, Sequences>>();
const oldestTimes = new WeakMap<Item, number>();

/**
 * A subscription's live items, without those from before its `from` and those that it was sent from the past. If that
 * changes nothing it returns `items` itself, so that the view's frames can be shared.
 */
export function withoutPast(past: Past, topic: string, items: Item[]): Item[] {
  const kept = items.flatMap((item) => {
    if (item.type === "readings") return newReadings(past, item) ?? [];
    return (item.type === "closed" || item.type === "open") && item.topic === topic
      ? (newResult(past, item) ?? [])
      : item;
  });
  return kept.length === items.length && kept.every((item, index) => item === items[index]) ? items : kept;
}

function newReadings(past: Past, item: ReadingsItem): Item | undefined {
  const batch = batchOf(item);
  const { byStretch, greatest } = sequencesOf(past, String(idOf(item.origin)));
  const sequenceOf = (row: number) => (item.after === undefined ? item.sequence : item.after + item.rows[row]! + 1);
  const oldest = getOrCreate(oldestTimes, item, () => batch.times.reduce((least, time) => Math.min(least, time)));
  if (sequenceOf(0) > greatest && oldest >= past.from) return item;
  const late = new Set(item.late);
  const keys = new Map<string, ReadingKey>();
  const keyOf = (position: string) => getOrCreate(keys, position, () => decodePosition(position)!.key);
  const wasSent = (row: number) => {
    if (sequenceOf(row) > greatest || late.has(item.rows[row]!)) return false;
    const index = stretchAt(past.stretches, (bound) => compareToKey(batch, row, keyOf(bound)));
    return index !== undefined && sequenceOf(row) <= byStretch[index]!;
  };
  const rows = [...item.rows.keys()].filter((row) => batch.times[row]! >= past.from && !wasSent(row));
  return rows.length > 0 ? narrowItem(item, rows) : undefined;
}

function newResult(past: Past, item: Extract<Item, { json: string }>): Item | undefined {
  const { start, end, revision } = headingOf(item.json);
  if (end <= past.from) return undefined;
  if (item.type === "open") return item;
  // The past gave the window revision 1, of which the rendezvous does not know.
  if (past.closedThrough !== undefined && end <= past.closedThrough)
    return { ...item, json: item.json.replace(`"revision":${revision}`, `"revision":${revision + 1}`) };
  const index = stretchAt(past.stretches, (bound) => start - Number(bound));
  if (index === undefined) return item;
  const inCut = item.sequence <= sequencesOf(past, item.origin).byStretch[index]!;
  return inCut || revision <= (past.stretches[index]!.revisions?.[start] ?? 0) ? undefined : item;
}

/**
 * The index of the last stretch that holds a key. Equal readings can lie in two, and the later cut then has them all.
 * `compare` is negative if the key is before `bound`.
 */
function stretchAt(stretches: Stretch[], compare: (bound: string) => number): number | undefined {
  const index = firstIndex(stretches, ({ first }) => compare(first) < 0) - 1;
  return index >= 0 && compare(stretches[index]!.last) <= 0 ? index : undefined;
}

function sequencesOf(past: Past, origin: string): Sequences {
  const known = getOrCreate(sequences, past, () => new Map<string, Sequences>());
  return getOrCreate(known, origin, () => {
    let sequence: number | undefined;
    const byStretch = past.stretches.map(({ cut, nextLeaf = 0 }) => {
      sequence = cut[origin] ?? sequence ?? (Number(origin) < nextLeaf ? wholeLeaf : undefined);
      return sequence ?? 0;
    });
    return { byStretch, greatest: Math.max(0, ...byStretch) };
  });
}
