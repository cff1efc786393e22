import type { Span } from "../batch/row.ts";
import { encodeUtf8 } from "../batch/utf8.ts";
import { limits } from "../protocol/limits.ts";
import { hasByteOrderMark } from "./ascii.ts";

/** Windows-1252 differs from the first 256 code points of Unicode only in the bytes 0x80 to 0x9f. */
const windows1252 = "€\u0081‚ƒ„…†‡ˆ‰Š‹Œ\u008dŽ\u008f\u0090‘’“”•–—˜™š›œ\u009džŸ";

/** The body in an encoding that agrees with ASCII, without a byte order mark. UTF-16 becomes UTF-8. */
export function toAsciiCompatible(body: Uint8Array): Uint8Array {
  const utf16 = utf16Order(body);
  const bytes = utf16 ? encodeUtf8(new TextDecoder(utf16).decode(body)) : body;
  const start = hasByteOrderMark(bytes, 0) ? 3 : 0;
  // Always a plain Uint8Array, never a subclass, so that the scanners' code sees one type.
  return new Uint8Array(bytes.buffer, bytes.byteOffset + start, bytes.length - start);
}

/** Needs the first four bytes. */
export function utf16Order(body: Uint8Array): "utf-16le" | "utf-16be" | undefined {
  if (body.length < 2) return undefined;
  if (body[0] === 0xff && body[1] === 0xfe) return "utf-16le";
  if (body[0] === 0xfe && body[1] === 0xff) return "utf-16be";
  // With no mark, the zero bytes of two ASCII characters give it away.
  if (body[0] !== 0 && body[1] === 0 && body[2] !== 0 && body[3] === 0) return "utf-16le";
  if (body[0] === 0 && body[1] !== 0 && body[2] === 0 && body[3] !== 0) return "utf-16be";
  return undefined;
}

/**
 * Points a span at text from a body, which is taken as Windows-1252 unless it is valid UTF-8. Each text is judged by
 * itself, so one stray byte cannot garble the other readings of a request.
 */
export function pointAtText(span: Span, bytes: Uint8Array, start: number, end: number): void {
  if (isTooLongToKeep(end - start) || isUtf8(bytes, start, end)) {
    span.point(bytes, start, end);
    return;
  }
  const repaired = new Uint8Array(3 * (end - start));
  let length = 0;
  for (let at = start; at < end; at++) {
    const code = bytes[at]! >> 5 === 4 ? windows1252.charCodeAt(bytes[at]! - 0x80) : bytes[at]!;
    if (code >= 0x800) {
      repaired[length++] = 0xe0 | (code >> 12);
      repaired[length++] = 0x80 | ((code >> 6) & 0x3f);
    } else if (code >= 0x80) repaired[length++] = 0xc0 | (code >> 6);
    repaired[length++] = code < 0x80 ? code : 0x80 | (code & 0x3f);
  }
  span.point(repaired, 0, length);
}

/** Such a text costs its reading however it is decoded, so it is not worth a copy. */
export function isTooLongToKeep(spelledBytes: number): boolean {
  return spelledBytes > limits.readingBytesMax;
}

function isUtf8(bytes: Uint8Array, start: number, end: number): boolean {
  for (let at = start; at < end; ) {
    const lead = bytes[at++]!;
    if (lead < 0x80) continue;
    const followers = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
    if (lead < 0xc2 || lead > 0xf4 || at + followers > end) return false;
    let code = lead & (0x3f >> followers);
    for (const last = at + followers; at < last; at++) {
      if (bytes[at]! >> 6 !== 2) return false;
      code = (code << 6) | (bytes[at]! & 0x3f);
    }
    const overlong = code < (followers === 3 ? 0x10000 : followers === 2 ? 0x800 : 0x80);
    if (overlong || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return false;
  }
  return true;
}
