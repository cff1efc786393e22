import { type Packing, savedBytes, widen } from "../batch/narrow.ts";
import { acceptedRows, type Rows } from "./rows.ts";

/*
 * A log segment, format 1: entries of a leaf's log, as the leaf stores them, so that writing one costs only a copy.
 *
 *   format u32 | JSON length u32 | JSON | the entries' bytes            (little-endian; each part padded to 8)
 *
 * The JSON lists the entries. An entry's bytes are its narrowed batch, and then a verdict for each row.
 */
const format = 1;
const headerBytes = 8;

/** Row `n` has sequence `after + n + 1`. */
export interface StoredEntry extends Packing {
  after: number;
  rows: number;
  bytes: Uint8Array;
}

type Listed = [after: number, rows: number, lanes: Packing["lanes"], bytes: number, identitiesAt?: number];

const padded = (length: number) => (length + 7) & ~7;

/** The size of an entry's batch once it is decoded. */
export const rawBytesOf = (entry: StoredEntry) => entry.bytes.length - entry.rows + savedBytes(entry, entry.rows);

export function encodeLogSegment(entries: readonly StoredEntry[]): Uint8Array {
  const listed = entries.map(
    ({ after, rows, lanes, bytes, identitiesAt }): Listed =>
      identitiesAt === undefined
        ? [after, rows, lanes, bytes.length]
        : [after, rows, lanes, bytes.length, identitiesAt],
  );
  const json = new TextEncoder().encode(JSON.stringify(listed));
  let end = padded(headerBytes + json.length);
  const segment = new Uint8Array(entries.reduce((length, { bytes }) => length + padded(bytes.length), end));
  new Uint32Array(segment.buffer, 0, 2).set([format, json.length]);
  segment.set(json, headerBytes);
  for (const { bytes } of entries) {
    segment.set(bytes, end);
    end += padded(bytes.length);
  }
  return segment;
}

/** The accepted readings with sequences in (after, through], an entry at a time. `identified` is as for `widen`. */
export function* decodeLogSegment(
  given: Uint8Array,
  { after = 0, through = Number.POSITIVE_INFINITY, identified = true } = {},
): Generator<Rows> {
  const segment = given.byteOffset % 8 === 0 ? given : given.slice();
  const [found, jsonBytes] = new Uint32Array(segment.buffer, segment.byteOffset, 2);
  if (found !== format) throw new Error(`Unknown log segment format ${found}.`);
  const listed: Listed[] = JSON.parse(
    new TextDecoder().decode(segment.subarray(headerBytes, headerBytes + jsonBytes!)),
  );
  let end = padded(headerBytes + jsonBytes!);
  for (const [first, count, lanes, length, identitiesAt] of listed) {
    const bytes = segment.subarray(end, end + length);
    end += padded(length);
    const wanted = { from: Math.max(0, after - first), to: Math.min(count, through - first) };
    const rows = acceptedRows(bytes.subarray(length - count), wanted);
    if (rows.length === 0) continue;
    const batch = widen(bytes.subarray(0, length - count), { lanes, identitiesAt }, count, identified);
    yield { batch, rows };
  }
}
