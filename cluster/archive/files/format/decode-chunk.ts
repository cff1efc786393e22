import { Encodings, PageTypes } from "hyparquet/src/constants.js";
import { readRleBitPackedHybrid } from "hyparquet/src/encoding.js";
import { deserializeTCompactProtocol, readVarInt } from "hyparquet/src/thrift.js";
import type { Dictionary } from "../../../../core/batch/dictionary.ts";
import { Span } from "../../../../core/batch/row.ts";
import { gunzipSync } from "../../../../runtime/compression.ts";
import type { Cells, ColumnKind } from "./column.ts";
import { readDeltas } from "./delta.ts";
import type { Scratch } from "./scratch.ts";

export interface StoredChunk {
  kind: ColumnKind;
  bytes: Uint8Array;
  gzipped: boolean;
}

const viewOf = (bytes: Uint8Array) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** Reverses `encodeChunk`, and reads no other writer's files. Texts get their codes from `texts`, and the values lie in `scratch`. */
export function decodeChunk(
  { kind, bytes, gzipped }: StoredChunk,
  rowCount: number,
  texts: Dictionary,
  scratch: Scratch,
): Cells {
  const reader = { view: viewOf(bytes), offset: 0 };
  let dictionary: Float64Array | undefined;
  for (;;) {
    // The fields are numbered as in parquet.thrift's PageHeader.
    const { field_1: type, field_3: length, field_5: data, field_7: entries } = deserializeTCompactProtocol(reader);
    const stored = bytes.subarray(reader.offset, reader.offset + length);
    reader.offset += length;
    const page = gzipped ? asPlainBytes(gunzipSync(stored)) : stored;
    if (PageTypes[type] === "DICTIONARY_PAGE") {
      dictionary = readPlain(kind, page, scratch.doubles(entries.field_1), texts);
      continue;
    }
    const { rows, rest } = readLevels(page, rowCount);
    const values = scratch.doubles(rows?.length ?? rowCount);
    if (dictionary) readIndexed(rest, dictionary, values);
    else if (Encodings[data.field_2] === "PLAIN") readPlain(kind, rest, values, texts);
    else readDeltas(rest, values);
    return { rows, values };
  }
}

/** zlib returns a subclass, and loops that meet two classes of array are slower. */
const asPlainBytes = (bytes: Uint8Array) => new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length);

function readLevels(page: Uint8Array, rowCount: number): { rows: Uint16Array | null; rest: Uint8Array } {
  const reader = { view: viewOf(page), offset: 0 };
  const rest = page.subarray(4 + reader.view.getUint32(0, true));
  // One run of all the rows: each has a value, or none has.
  const run = { view: reader.view, offset: 4 };
  if (readVarInt(run) === rowCount << 1) return { rows: page[run.offset] === 1 ? null : new Uint16Array(0), rest };
  const levels = new Int32Array(rowCount);
  readRleBitPackedHybrid(reader, 1, levels);
  const rows = new Uint16Array(rowCount);
  let count = 0;
  for (let row = 0; row < rowCount; row++) if (levels[row] === 1) rows[count++] = row;
  return { rows: rows.slice(0, count), rest };
}

/** Looks up run-length coded indexes as it unpacks them, which takes half the time of doing one after the other. */
function readIndexed(bytes: Uint8Array, dictionary: Float64Array, values: Float64Array): void {
  const width = bytes[0]!;
  const reader = { view: viewOf(bytes), offset: 1 };
  if (dictionary.length === 1) return void values.fill(dictionary[0]!);
  for (let start = 0; start < values.length; ) {
    const header = readVarInt(reader);
    const isPacked = (header & 1) === 1;
    const count = isPacked ? 8 * (header >>> 1) : header >>> 1;
    const end = Math.min(start + count, values.length);
    unpackIndexed(bytes, reader.offset, width, dictionary, values, start, isPacked ? end : start + 1);
    if (!isPacked) values.fill(values[start]!, start, end);
    reader.offset += isPacked ? (count * width) / 8 : Math.ceil(width / 8);
    start = end;
  }
}

function unpackIndexed(
  bytes: Uint8Array,
  from: number,
  width: number,
  dictionary: Float64Array,
  values: Float64Array,
  start: number,
  end: number,
): void {
  const mask = (1 << width) - 1;
  for (let at = start, offset = from, word = 0, bits = 0; at < end; at++, word >>>= width, bits -= width) {
    for (; bits < width; bits += 8) word |= bytes[offset++]! << bits;
    values[at] = dictionary[word & mask]!;
  }
}

/** Fills `values`, and returns it. */
function readPlain(kind: ColumnKind, bytes: Uint8Array, values: Float64Array, texts: Dictionary): Float64Array {
  const count = values.length;
  const view = viewOf(bytes);
  if (kind === "number") new Uint8Array(values.buffer, values.byteOffset, values.byteLength).set(bytes);
  else if (kind === "word") for (let at = 0; at < count; at++) values[at] = view.getInt32(4 * at, true);
  else if (kind === "boolean") for (let at = 0; at < count; at++) values[at] = (bytes[at >> 3]! >> (at & 7)) & 1;
  else {
    const text = new Span();
    for (let at = 0; at < count; at++) {
      text.point(bytes, text.end + 4, text.end + 4 + view.getUint32(text.end, true));
      values[at] = texts.codeOf(text);
    }
  }
  return values;
}
