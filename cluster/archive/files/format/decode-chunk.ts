import { Encodings, PageTypes } from "hyparquet/src/constants.js";
import { readRleBitPackedHybrid } from "hyparquet/src/encoding.js";
import { deserializeTCompactProtocol, readVarInt } from "hyparquet/src/thrift.js";
import type { Dictionary } from "../../../../core/batch/dictionary.ts";
import { Span } from "../../../../core/batch/row.ts";
import { gunzipSync } from "../../../../runtime/compression.ts";
import type { Cells, ColumnKind } from "./column.ts";
import { readDeltas } from "./delta.ts";
import { bytesOf } from "./encode-chunk.ts";
import { readIndexed } from "./indexes.ts";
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
    // zlib returns a subclass, and loops that meet two classes of array are slower.
    const page = gzipped ? bytesOf(gunzipSync(stored)) : stored;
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
