import { slotHash } from "../../batch/dictionary.ts";
import { Span } from "../../batch/row.ts";
import { limits } from "../../protocol/limits.ts";
import { byteAt } from "../ascii.ts";
import type { Assembler } from "../assemble/assembler.ts";
import type { Field } from "../assemble/fields.ts";
import { EQUALS, nameKinds, type TokenReader } from "./tokens.ts";

/** The name of a tag or a field. */
export class Name {
  readonly field: Field;
  /** Where the last line that had a tag of this name starts. */
  taggedAt = -1;
  /** Predicts the next name: the one that followed this name last time. */
  next: Name | undefined;
  /** One occurrence of the name in the body, through its equals sign. */
  spellingStart = 0;
  spellingLength = 0;

  constructor(field: Field) {
    this.field = field;
  }
}

/** Reads the names of tags and fields. Lines mostly repeat their names, so the predicted name is tried first. */
export class NameReader {
  /** Its `next` predicts a line's first name. */
  measurement: Name;
  readonly #bytes: Uint8Array;
  /** The body again, to compare four bytes at a time. */
  readonly #words: DataView;
  readonly #assembler: Assembler;
  readonly #tokens: TokenReader;
  readonly #names = new Map<string, Name>();
  /** Tried when the prediction fails, as it does where lines of several measurements alternate. */
  readonly #namesByHash = new Map<number, Name>();
  readonly #text = new Span();

  constructor(bytes: Uint8Array, tokens: TokenReader, assembler: Assembler) {
    this.#bytes = bytes;
    this.#words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.#assembler = assembler;
    this.#tokens = tokens;
    this.measurement = this.#named("measurement");
  }

  /** Call it between lines. */
  forgetIfMany(): void {
    if (!this.#assembler.holdsManyFields) return;
    this.#names.clear();
    this.#namesByHash.clear();
    this.#assembler.forgetFields();
    this.measurement = this.#named("measurement");
  }

  /** The name at `start`. Its value starts `spellingLength` bytes on. A name that is too long is returned as a span. */
  read(start: number, previous: Name): Name | Span | undefined {
    const guess = previous.next;
    return guess !== undefined && this.#isSpelledAt(start, guess) ? guess : this.#lookUp(start, previous);
  }

  #lookUp(start: number, previous: Name): Name | Span | undefined {
    const text = this.#text;
    const end = this.#tokens.read(text, start, nameKinds);
    if (end === start || byteAt(this.#bytes, end) !== EQUALS) return undefined;
    if (text.length > limits.nameBytesMax) return text;
    const hash = slotHash(text);
    let name = this.#namesByHash.get(hash);
    if (name === undefined || !this.#isSpelledAt(start, name)) {
      name = this.#named(text.toString());
      this.#namesByHash.set(hash, name);
    }
    name.spellingStart = start;
    name.spellingLength = end + 1 - start;
    previous.next = name;
    return name;
  }

  /** The name to use for a value whose own name is taken. */
  withUnderscore({ field }: Name): Name {
    return this.#named(`${field.key}_`);
  }

  #isSpelledAt(start: number, { spellingStart, spellingLength }: Name): boolean {
    const bytes = this.#bytes;
    if (start + spellingLength > bytes.length) return false;
    const words = this.#words;
    let offset = 0;
    for (; offset + 4 <= spellingLength; offset += 4) {
      if (words.getInt32(start + offset, true) !== words.getInt32(spellingStart + offset, true)) return false;
    }
    for (; offset < spellingLength; offset++) {
      if (bytes[start + offset] !== bytes[spellingStart + offset]) return false;
    }
    return true;
  }

  #named(key: string): Name {
    let name = this.#names.get(key);
    if (name === undefined) {
      name = new Name(this.#assembler.field(key));
      this.#names.set(key, name);
    }
    return name;
  }
}
