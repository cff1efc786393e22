import type { Sections } from "./layout.ts";
import type { Span } from "./row.ts";
import { decodeUtf8 } from "./utf8.ts";

interface Entry {
  readonly code: number;
  readonly hash: number;
  readonly bytes: Uint8Array;
  readonly start: number;
  readonly length: number;
}

/** Gives the distinct texts of one batch their codes, from 1 in order of first sight. */
export class Dictionary {
  byteLength = 0;
  readonly #entries: Entry[] = [];
  /** Open addressing; a power of two long and at most half full. */
  #slots = new Array<Entry | undefined>(16).fill(undefined);
  readonly #copies: boolean;

  /** With `copies`, it keeps no reference to the bytes that texts came from. */
  constructor(copies = false) {
    this.#copies = copies;
  }

  get size(): number {
    return this.#entries.length;
  }

  codeOf(text: Span): number {
    const hash = slotHash(text);
    const slots = this.#slots;
    const mask = slots.length - 1;
    let slot = hash & mask;
    for (let entry = slots[slot]; entry !== undefined; entry = slots[slot]) {
      if (entry.hash === hash && hasSameBytes(entry, text)) return entry.code;
      slot = (slot + 1) & mask;
    }
    const bytes = this.#copies ? new Uint8Array(text.bytes.subarray(text.start, text.end)) : text.bytes;
    const entry = { code: this.size + 1, hash, bytes, start: this.#copies ? 0 : text.start, length: text.length };
    slots[slot] = entry;
    this.#entries.push(entry);
    this.byteLength += entry.length;
    if (this.size * 2 > slots.length) this.#grow();
    return entry.code;
  }

  bytesOf(code: number): Uint8Array {
    const { bytes, start, length } = this.#entries[code - 1]!;
    return bytes.subarray(start, start + length);
  }

  textOf(code: number): string {
    const { bytes, start, length } = this.#entries[code - 1]!;
    return decodeUtf8(bytes, start, start + length);
  }

  writeTo({ textBytes, textEnds }: Sections): void {
    let end = 0;
    for (const { code, bytes, start, length } of this.#entries) {
      for (let at = 0; at < length; at++) textBytes[end++] = bytes[start + at]!;
      textEnds[code] = end;
    }
  }

  #grow(): void {
    const slots = new Array<Entry | undefined>(this.#slots.length * 4).fill(undefined);
    const mask = slots.length - 1;
    for (const entry of this.#entries) {
      let slot = entry.hash & mask;
      while (slots[slot] !== undefined) slot = (slot + 1) & mask;
      slots[slot] = entry;
    }
    this.#slots = slots;
  }
}

/** FNV-1a, folded to the thirty bits that fit the engine's small integers. It is never stored. */
export function slotHash({ bytes, start, end }: Span): number {
  let hash = 0x811c9dc5 | 0;
  for (let at = start; at < end; at++) hash = Math.imul(hash ^ bytes[at]!, 0x01000193);
  return (hash ^ (hash >>> 15)) & 0x3fffffff;
}

function hasSameBytes(entry: Entry, text: Span): boolean {
  if (entry.length !== text.length) return false;
  const { bytes, start } = text;
  for (let at = 0; at < entry.length; at++) if (entry.bytes[entry.start + at] !== bytes[start + at]) return false;
  return true;
}
