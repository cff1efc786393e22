import type { ByteWriter } from "hyparquet-writer/src/bytewriter.js";

/*
 * Parquet's DELTA_BINARY_PACKED for whole numbers below 2^50, held as doubles. The libraries do 64-bit columns in
 * BigInt, which would cost more than all the rest of a scan.
 */
const blockValues = 128;
const miniblocks = 4;
const miniblockValues = blockValues / miniblocks;
/** Wider values are packed in pieces of this many bits, which leaves room in a 32-bit word for a byte's remainder. */
const pieceBits = 24;
const pieceRange = 2 ** pieceBits;

/** There must be at least one value. */
export function writeDeltas(writer: ByteWriter, values: Float64Array): void {
  for (const number of [blockValues, miniblocks, values.length]) writer.appendVarInt(number);
  writer.appendZigZag(BigInt(values[0]!));
  const deltas = new Float64Array(blockValues);
  const packed = new Uint8Array(miniblocks + 8 * blockValues);
  for (let start = 1; start < values.length; start += blockValues) {
    const count = Math.min(blockValues, values.length - start);
    let least = Number.POSITIVE_INFINITY;
    for (let at = 0; at < count; at++) {
      const delta = values[start + at]! - values[start + at - 1]!;
      deltas[at] = delta;
      if (delta < least) least = delta;
    }
    for (let at = 0; at < blockValues; at++) deltas[at] = at < count ? deltas[at]! - least : 0;
    let end = miniblocks;
    for (let miniblock = 0; miniblock < miniblocks; miniblock++) {
      const width = pack(deltas, miniblock * miniblockValues, packed, end);
      packed[miniblock] = width;
      end += (width * miniblockValues) / 8;
    }
    writer.appendZigZag(Math.abs(least) < 2 ** 30 ? least : BigInt(least));
    writer.appendBytes(packed.subarray(0, end));
  }
}

/** Packs one miniblock at `packed[to]`, and returns the width of its values in bits. */
function pack(deltas: Float64Array, from: number, packed: Uint8Array, to: number): number {
  let most = 0;
  for (let at = from; at < from + miniblockValues; at++) if (deltas[at]! > most) most = deltas[at]!;
  const width = most < 2 ** 32 ? 32 - Math.clz32(most) : 64 - Math.clz32(most / 2 ** 32);
  let end = to;
  let word = 0;
  let bits = 0;
  for (let at = from; at < from + miniblockValues; at++) {
    let rest = deltas[at]!;
    for (let left = width; left > 0; left -= pieceBits) {
      word |= (rest & (pieceRange - 1)) << bits;
      for (bits += Math.min(left, pieceBits); bits >= 8; bits -= 8, word >>>= 8) packed[end++] = word;
      rest /= pieceRange;
    }
  }
  return width;
}

/** Fills `values` from what `writeDeltas` wrote. */
export function readDeltas(bytes: Uint8Array, values: Float64Array): void {
  const cursor = { bytes, offset: 0 };
  for (let skipped = 0; skipped < 3; skipped++) readVarInt(cursor);
  values[0] = readZigZag(cursor);
  for (let start = 1; start < values.length; ) {
    const least = readZigZag(cursor);
    const widthsAt = cursor.offset;
    cursor.offset += miniblocks;
    for (let miniblock = 0; miniblock < miniblocks && start < values.length; miniblock++, start += miniblockValues) {
      const width = bytes[widthsAt + miniblock]!;
      if (width <= pieceBits) unpackNarrow(bytes, cursor.offset, width, least, values, start);
      else unpack(bytes, cursor.offset, width, least, values, start);
      cursor.offset += (width * miniblockValues) / 8;
    }
  }
}

/** As `unpack`, for the usual values of one piece. */
function unpackNarrow(
  bytes: Uint8Array,
  from: number,
  width: number,
  least: number,
  values: Float64Array,
  to: number,
): void {
  const end = Math.min(to + miniblockValues, values.length);
  const mask = (1 << width) - 1;
  let value = values[to - 1]!;
  for (let at = to, offset = from, word = 0, bits = 0; at < end; at++, word >>>= width, bits -= width) {
    for (; bits < width; bits += 8) word |= bytes[offset++]! << bits;
    value += least + (word & mask);
    values[at] = value;
  }
}

function unpack(bytes: Uint8Array, from: number, width: number, least: number, values: Float64Array, to: number): void {
  const end = Math.min(to + miniblockValues, values.length);
  let value = values[to - 1]!;
  let offset = from;
  let word = 0;
  let bits = 0;
  for (let at = to; at < end; at++) {
    value += least;
    for (let left = width, scale = 1; left > 0; left -= pieceBits, scale *= pieceRange) {
      const taken = Math.min(left, pieceBits);
      for (; bits < taken; bits += 8) word |= bytes[offset++]! << bits;
      value += (word & ((1 << taken) - 1)) * scale;
      word >>>= taken;
      bits -= taken;
    }
    values[at] = value;
  }
}

interface Cursor {
  bytes: Uint8Array;
  offset: number;
}

function readVarInt(cursor: Cursor): number {
  let number = 0;
  for (let scale = 1; ; scale *= 128) {
    const byte = cursor.bytes[cursor.offset++]!;
    number += (byte & 127) * scale;
    if ((byte & 128) === 0) return number;
  }
}

function readZigZag(cursor: Cursor): number {
  const number = readVarInt(cursor);
  return number % 2 === 0 ? number / 2 : -(number + 1) / 2;
}
