import { base64url } from "jose";
import { compareTexts } from "../aggregates/order.ts";
import type { Batch } from "../batch/batch.ts";
import type { ReadingKey } from "../protocol/messages/scanner.ts";

/** A key depends only on the reading, so it is the same in a leaf's log and in every file. */
export function keyAt(batch: Batch, row: number): ReadingKey {
  return [batch.times[row]!, batch.source(row), batch.identities[2 * row]!, batch.identities[2 * row + 1]!];
}

/** Negative if the row's key is the lesser, and 0 if they are equal. */
export function compareToKey(batch: Batch, row: number, key: ReadingKey): number {
  return (
    batch.times[row]! - key[0] ||
    compareTexts(batch.source(row), key[1]) ||
    batch.identities[2 * row]! - key[2] ||
    batch.identities[2 * row + 1]! - key[3]
  );
}

/** A place among readings: after the first `count` that have this key. Only a reading stored twice shares its key. */
export interface Position {
  key: ReadingKey;
  count: number;
}

export function encodePosition({ key, count }: Position): string {
  return base64url.encode(JSON.stringify([...key, count]));
}

/** Undefined for a text that `encodePosition` could not have made. */
export function decodePosition(text: string): Position | undefined {
  try {
    const [timeMs, source, low, high, count] = JSON.parse(new TextDecoder().decode(base64url.decode(text)));
    const isWord = (value: number) => value === value >>> 0;
    const valid = Number.isFinite(timeMs) && typeof source === "string" && [low, high, count].every(isWord);
    return valid ? { key: [timeMs, source, low, high], count } : undefined;
  } catch {
    return undefined;
  }
}
