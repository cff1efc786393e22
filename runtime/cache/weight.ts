/** What an entry of a `Cache` takes beside its key and its value: its places in two maps, and in the pool's lists. */
export const entryBytes = 200;

/**
 * About how much memory plain data takes in V8: what JSON can hold, and typed arrays. It errs on the high side, since it
 * gives each character two bytes, and counts what is shared as often as it is met.
 */
export function bytesOf(value: unknown): number {
  if (typeof value === "string") return 24 + 2 * value.length;
  if (typeof value !== "object" || value === null) return 16;
  if (ArrayBuffer.isView(value)) return 200 + value.byteLength;
  let bytes = 32;
  if (Array.isArray(value)) for (const item of value) bytes += bytesOf(item);
  else for (const key in value) bytes += 16 + bytesOf((value as Record<string, unknown>)[key]);
  return bytes;
}

/** The size to give a `Cache` for an entry of plain data. */
export function weigh(key: string, value: unknown): number {
  return entryBytes + bytesOf(key) + bytesOf(value);
}
