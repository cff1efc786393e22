import type { Dictionary } from "../../../../core/batch/dictionary.ts";

/** Parquet orders texts by their UTF-8 bytes, which is not quite the order of JavaScript's strings. */
export function compareBytes(left: Uint8Array, right: Uint8Array): number {
  for (let at = 0; at < left.length && at < right.length; at++)
    if (left[at] !== right[at]) return left[at]! - right[at]!;
  return left.length - right.length;
}

/** The statistics of a column of at least one text. */
export function textBounds(codes: Float64Array, texts: Dictionary): [Uint8Array, Uint8Array] {
  let least = texts.bytesOf(codes[0]!);
  let greatest = least;
  const seen = new Uint8Array(texts.size + 1);
  for (let at = 1; at < codes.length; at++) {
    if (seen[codes[at]!] === 1) continue;
    seen[codes[at]!] = 1;
    const text = texts.bytesOf(codes[at]!);
    if (compareBytes(text, least) < 0) least = text;
    else if (compareBytes(text, greatest) > 0) greatest = text;
  }
  return [least, greatest];
}

export function rangeOf(values: Float64Array): [least: number, greatest: number] {
  let least = Number.POSITIVE_INFINITY;
  let greatest = Number.NEGATIVE_INFINITY;
  for (let at = 0; at < values.length; at++) {
    if (values[at]! < least) least = values[at]!;
    if (values[at]! > greatest) greatest = values[at]!;
  }
  return [least, greatest];
}

/** The statistics of a column of 64-bit integers. */
export function longBounds(least: bigint, greatest: bigint): [Uint8Array, Uint8Array] {
  return [new Uint8Array(BigInt64Array.of(least).buffer), new Uint8Array(BigInt64Array.of(greatest).buffer)];
}
