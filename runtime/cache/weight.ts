/** The overhead of a `Cache` entry: its slots in two maps and in the pool's lists. */
export const entryBytes = 200;

/**
 * Estimates the memory that plain data (JSON values and typed arrays) takes in V8. It errs on the high side: each
 * character counts as two bytes, and a shared value counts each time it is met.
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
