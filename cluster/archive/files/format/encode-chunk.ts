import type { Encoding, PageHeader } from "hyparquet";
import { ByteWriter } from "hyparquet-writer/src/bytewriter.js";
import { writePageHeader } from "hyparquet-writer/src/datapage.js";
import { writeRleBitPackedHybrid } from "hyparquet-writer/src/encoding.js";
import type { Dictionary } from "../../../../core/batch/dictionary.ts";
import { gzipSync } from "../../../../runtime/compression.ts";
import type { Cells, ColumnKind } from "./column.ts";
import { writeDeltas } from "./delta.ts";
import { writeIndexes } from "./indexes.ts";

/** One column of one row group, as it lies in a file: a page of values, after a dictionary page if it has one. */
export interface Chunk {
  bytes: Uint8Array;
  encoding: Encoding;
  gzipped: boolean;
  /** Zero if there is no dictionary page. */
  dictionaryBytes: number;
  uncompressedBytes: number;
  /** The least and greatest value, as Parquet's statistics hold them. */
  bounds?: [least: Uint8Array, greatest: Uint8Array];
}

/** Below this, gzip saves too little to be worth a call. */
const gzipFromBytes = 256;
const gzipLevel = 1;

export function encodeChunk(kind: ColumnKind, { values, rows }: Cells, rowCount: number, texts: Dictionary): Chunk {
  const page = startPage(rows, rowCount);
  if (values.length === 0) return chunkOf(page, rowCount, "PLAIN");
  if (kind === "milliseconds" || kind === "integer") {
    writeDeltas(page, values);
    return chunkOf(page, rowCount, "DELTA_BINARY_PACKED");
  }
  if (kind === "boolean") {
    const bits = new Uint8Array(Math.ceil(values.length / 8));
    for (let at = 0; at < values.length; at++) bits[at >> 3]! |= values[at]! << (at & 7);
    page.appendBytes(bits);
    return chunkOf(page, rowCount, "PLAIN");
  }

  const { distinct, indexes } = indexed(values);
  if ((kind === "number" || kind === "word") && distinct.length > 0.75 * values.length) {
    page.appendBytes(plain(kind, values, texts));
    return chunkOf(page, rowCount, "PLAIN");
  }
  writeIndexes(page, indexes, 32 - Math.clz32(distinct.length - 1));
  return chunkOf(page, rowCount, "RLE_DICTIONARY", { bytes: plain(kind, distinct, texts), count: distinct.length });
}

/** A column of 64-bit values that has no NULL. */
export function encodeLongs(values: BigInt64Array): Chunk {
  const page = startPage(null, values.length);
  page.appendBytes(bytesOf(values));
  return chunkOf(page, values.length, "PLAIN");
}

export const bytesOf = (view: ArrayBufferView) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

/** Each page is built here and copied out. That saves allocating, and lets V8 keep the code that it has optimized. */
const pageWriter = new ByteWriter();

/** A page starts with its definition levels, after their length: 1 for each row that has a value. */
function startPage(rows: Uint16Array | null, rowCount: number): ByteWriter {
  const page = pageWriter;
  page.offset = 0;
  page.index = 0;
  page.appendUint32(0);
  if (rows === null || rows.length === 0) {
    page.appendVarInt(rowCount << 1);
    page.appendUint8(rows === null ? 1 : 0);
  } else {
    const levels = new Int32Array(rowCount);
    for (let at = 0; at < rows.length; at++) levels[rows[at]!] = 1;
    writeRleBitPackedHybrid(page, levels, 1);
  }
  page.view.setUint32(0, page.offset - 4, true);
  return page;
}

/** The arrays of the last `indexed`, for reuse: allocating them costs about as much as filling them. */
let spare = { slots: new Int32Array(0), distinct: new Float64Array(0), indexes: new Int32Array(0) };

/** The distinct values in order of first sight, and each value's index among them. Both are valid until the next call. */
function indexed(values: Float64Array): { distinct: Float64Array; indexes: Int32Array } {
  const words = new Int32Array(values.buffer, values.byteOffset, 2 * values.length);
  const shift = Math.clz32(values.length - 1) - 1;
  const room = 2 ** (31 - shift);
  if (spare.indexes.length < room)
    spare = { slots: new Int32Array(2 * room), distinct: new Float64Array(room), indexes: new Int32Array(room) };
  const { distinct, indexes } = spare;
  // Open addressing, at most half full. A slot holds an index plus one.
  const slots = spare.slots.subarray(0, 2 * room).fill(0);
  let count = 0;
  for (let at = 0; at < values.length; at++) {
    const value = values[at]!;
    const mixed = Math.imul(words[2 * at]!, 0x85ebca6b) ^ words[2 * at + 1]!;
    let slot = Math.imul(mixed ^ (mixed >>> 15), 0x9e3779b1) >>> shift;
    while (slots[slot] !== 0 && distinct[slots[slot]! - 1] !== value) slot = (slot + 1) & (slots.length - 1);
    if (slots[slot] === 0) {
      distinct[count++] = value;
      slots[slot] = count;
    }
    indexes[at] = slots[slot]! - 1;
  }
  return { distinct: distinct.subarray(0, count), indexes: indexes.subarray(0, values.length) };
}

function plain(kind: ColumnKind, values: Float64Array, texts: Dictionary): Uint8Array {
  if (kind === "number") return bytesOf(values);
  if (kind === "word") return bytesOf(new Int32Array(values));
  const writer = new ByteWriter();
  for (const code of values) {
    const text = texts.bytesOf(code);
    writer.appendUint32(text.length);
    writer.appendBytes(text);
  }
  return writer.getBytes();
}

function chunkOf(
  page: ByteWriter,
  rowCount: number,
  encoding: Encoding,
  dictionary?: { bytes: Uint8Array; count: number },
): Chunk {
  const gzipped = page.offset + (dictionary?.bytes.length ?? 0) >= gzipFromBytes;
  const writer = new ByteWriter(64);
  let savedBytes = 0;
  const append = (bytes: Uint8Array, header: Omit<PageHeader, `${string}_size`>) => {
    const stored = gzipped ? gzipSync(bytes, { level: gzipLevel }) : bytes;
    const sizes = { uncompressed_page_size: bytes.length, compressed_page_size: stored.length };
    writePageHeader(writer, { ...header, ...sizes } as Parameters<typeof writePageHeader>[1]);
    writer.appendBytes(stored);
    savedBytes += bytes.length - stored.length;
  };
  if (dictionary) {
    const header = { num_values: dictionary.count, encoding: "PLAIN" } as const;
    append(dictionary.bytes, { type: "DICTIONARY_PAGE", dictionary_page_header: header });
  }
  const dictionaryBytes = writer.offset;
  const levels = { definition_level_encoding: "RLE", repetition_level_encoding: "RLE" } as const;
  append(page.getBytes(), { type: "DATA_PAGE", data_page_header: { num_values: rowCount, encoding, ...levels } });
  return {
    bytes: writer.getBytes(),
    encoding,
    gzipped,
    dictionaryBytes,
    uncompressedBytes: writer.offset + savedBytes,
  };
}
