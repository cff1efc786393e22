import type { KeyRange } from "../port.ts";

const offset = 2 ** 50;
const digits = 13;

/** Writes an integer as text that sorts as the number does. The range, ±2^50, covers every time and sequence number. */
export function sortable(value: number): string {
  return (value + offset).toString(16).padStart(digits, "0");
}

/** The `sortable` number that a key ends with. */
export function numberEnding(key: string): number {
  return Number.parseInt(key.slice(-digits), 16) - offset;
}

/** Every key that starts with `prefix`. */
export function under(prefix: string): KeyRange {
  return { from: prefix, to: `${prefix}\x7f` };
}

/** The keys under `prefix` that go on with a `sortable` number in [from, to). */
export function between(prefix: string, from: number, to: number): KeyRange {
  const bound = (value: number) => prefix + sortable(Math.max(-offset, Math.min(offset, Math.ceil(value))));
  return { from: bound(from), to: bound(to) };
}

export const before = (prefix: string, to: number) => between(prefix, Number.NEGATIVE_INFINITY, to);
export const onwards = (prefix: string, from: number) => between(prefix, from, Number.POSITIVE_INFINITY);
