import { readVarInt } from "hyparquet/src/thrift.js";
import type { ByteWriter } from "hyparquet-writer/src/bytewriter.js";

/*
 * Parquet's RLE_DICTIONARY: the indexes' width in bits, and then runs, each of one repeated index or of packed eights.
 * Nearly every value of a file passes through here, and the libraries take twice as long.
 */
const repeatsMin = 16;

/** `width` is at most 24. */
export function writeIndexes(writer: ByteWriter, indexes: Int32Array, width: number): void {
  writer.appendUint8(width);
  for (let start = 0; start < indexes.length; ) {
    const packedEnd = nextRepeats(indexes, start);
    if (packedEnd > start) {
      writer.appendVarInt((Math.ceil((packedEnd - start) / 8) << 1) | 1);
      writer.appendBytes(pack(indexes.subarray(start, packedEnd), width));
    }
    if (packedEnd === indexes.length) return;
    start = endOfRepeats(indexes, packedEnd);
    writer.appendVarInt((start - packedEnd) << 1);
    for (let bits = 0; bits < width; bits += 8) writer.appendUint8((indexes[packedEnd]! >> bits) & 255);
  }
}

/** Where the next run of repeats starts, a multiple of eight from `start`, or else the end. */
function nextRepeats(indexes: Int32Array, start: number): number {
  for (let at = start; at < indexes.length; at += 8) if (endOfRepeats(indexes, at) >= at + repeatsMin) return at;
  return indexes.length;
}

function endOfRepeats(indexes: Int32Array, start: number): number {
  let end = start + 1;
  while (end < indexes.length && indexes[end] === indexes[start]) end++;
  return end;
}

/** The last eight is filled up with zeros. */
function pack(indexes: Int32Array, width: number): Uint8Array {
  const packed = new Uint8Array(Math.ceil(indexes.length / 8) * width);
  let end = 0;
  let word = 0;
  for (let at = 0, bits = 0; at < indexes.length; at++) {
    word |= indexes[at]! << bits;
    for (bits += width; bits >= 8; bits -= 8, word >>>= 8) packed[end++] = word;
  }
  if (end < packed.length) packed[end] = word;
  return packed;
}

/** Fills `values` with the entries of `dictionary` that `writeIndexes` listed. */
export function readIndexed(bytes: Uint8Array, dictionary: Float64Array, values: Float64Array): void {
  const width = bytes[0]!;
  const reader = { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 1 };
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
