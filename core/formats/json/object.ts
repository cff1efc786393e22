import { TEXT } from "../../batch/layout.ts";
import { type Cell, Span } from "../../batch/row.ts";
import { limits } from "../../protocol/limits.ts";
import { CLOSE_BRACE, CLOSE_BRACKET, COLON, COMMA, END, OPEN_BRACE, OPEN_BRACKET, POINT, QUOTE } from "../ascii.ts";
import type { Assembler } from "../assembler.ts";
import { nameTooLong, readingTooLarge, tooDeep, tooManyFields } from "../faults.ts";
import type { Field } from "../fields.ts";
import { readNumber, readWord } from "../literals.ts";
import type { Fault } from "../types.ts";
import type { JsonScanner } from "./scanner.ts";

/** Past this many, the paths seen so far are forgotten, so that a body of ever new names stays small in memory. */
const pathsKeptMax = 10_000;

export const BAD_JSON = "bad_json";

/** A place within a reading, like `a.0.b`, and what earlier readings had around it. */
class Path {
  /** Undefined for the reading itself. */
  readonly name: string | undefined;
  field: Field | undefined;
  children: Map<string | number, Path> | undefined;
  /** The guesses: the member that came first inside this path last time, and the one that came after it. */
  first: Path | undefined;
  next: Path | undefined;
  /** Where the body last spelled this member's key, quotes included. */
  keyStart = 0;
  keyLength = 0;

  constructor(name: string | undefined) {
    this.name = name;
  }
}

/** Flattens JSON objects into fields. Readings mostly repeat their keys, so a key is first compared with a guess. */
export class ObjectReader {
  readonly #scanner: JsonScanner;
  readonly #assembler: Assembler;
  /** The body again, to compare four bytes at a time. */
  readonly #words: DataView;
  readonly #key = new Span();
  #root = new Path(undefined);
  #pathCount = 0;
  /** The place in the body past which the current reading is too large. */
  #endMax = 0;

  constructor(scanner: JsonScanner, assembler: Assembler) {
    this.#scanner = scanner;
    this.#assembler = assembler;
    this.#words = new DataView(scanner.bytes.buffer, scanner.bytes.byteOffset, scanner.bytes.length);
  }

  /** Takes the object that opens next, and puts its fields. After a fault the scanner is somewhere inside it. */
  read(): Fault | undefined {
    if (this.#pathCount > pathsKeptMax) {
      this.#root = new Path(undefined);
      this.#pathCount = 0;
      this.#assembler.forgetFields();
    }
    this.#endMax = this.#scanner.at + limits.readingBytesMax;
    return this.#readObject(this.#root, 1);
  }

  #readObject(path: Path, depth: number): Fault | undefined {
    const scanner = this.#scanner;
    scanner.at++;
    let previous: Path | undefined;
    for (let byte = scanner.peek(); previous !== undefined || byte !== CLOSE_BRACE; byte = scanner.peek()) {
      let member = previous === undefined ? path.first : previous.next;
      if (member === undefined || !this.#takeKey(member)) {
        member = byte === QUOTE ? this.#readKey(path) : undefined;
        if (member === undefined) return syntaxFault(scanner, "a name in double quotes");
        if (previous === undefined) path.first = member;
        else previous.next = member;
      }
      if (scanner.peek() !== COLON) return syntaxFault(scanner, "a colon");
      scanner.at++;
      const fault = this.#readValue(member, depth);
      if (fault) return fault;

      const after = scanner.peek();
      if (after === CLOSE_BRACE) break;
      if (after !== COMMA) return syntaxFault(scanner, "a comma or }");
      scanner.at++;
      previous = member;
    }
    scanner.at++;
    return undefined;
  }

  #readArray(path: Path, depth: number): Fault | undefined {
    const scanner = this.#scanner;
    scanner.at++;
    for (let index = 0; index > 0 || scanner.peek() !== CLOSE_BRACKET; index++) {
      const fault = this.#readValue(this.#child(path, index), depth);
      if (fault) return fault;
      const after = scanner.peek();
      if (after === CLOSE_BRACKET) break;
      if (after !== COMMA) return syntaxFault(scanner, "a comma or ]");
      scanner.at++;
    }
    scanner.at++;
    return undefined;
  }

  #readValue(path: Path, depth: number): Fault | undefined {
    const scanner = this.#scanner;
    const byte = scanner.peek();
    if (scanner.at > this.#endMax) return readingTooLarge;
    if (byte === OPEN_BRACE || byte === OPEN_BRACKET) {
      if (depth >= limits.nestingMax) return tooDeep;
      return byte === OPEN_BRACE ? this.#readObject(path, depth + 1) : this.#readArray(path, depth + 1);
    }
    if (path.field === undefined) {
      if (path.name!.length > limits.nameBytesMax) return nameTooLong(path.name!);
      path.field = this.#assembler.field(path.name!);
    }
    if (!readScalar(scanner, byte, path.field)) return syntaxFault(scanner, "a value");
    return this.#assembler.put(path.field) ? undefined : tooManyFields;
  }

  /** Takes the next key if it is spelled as this member's was. */
  #takeKey({ keyStart, keyLength }: Path): boolean {
    const { bytes, at } = this.#scanner;
    if (at + keyLength > bytes.length) return false;
    const words = this.#words;
    let offset = 0;
    for (; offset + 4 <= keyLength; offset += 4) {
      if (words.getInt32(at + offset, true) !== words.getInt32(keyStart + offset, true)) return false;
    }
    for (; offset < keyLength; offset++) if (bytes[at + offset] !== bytes[keyStart + offset]) return false;
    this.#scanner.at = at + keyLength;
    return true;
  }

  #readKey(parent: Path): Path | undefined {
    const start = this.#scanner.at;
    if (!this.#scanner.readString(this.#key)) return undefined;
    const member = this.#child(parent, this.#key.toString());
    member.keyStart = start;
    member.keyLength = this.#scanner.at - start;
    return member;
  }

  #child(parent: Path, step: string | number): Path {
    parent.children ??= new Map();
    let child = parent.children.get(step);
    if (child === undefined) {
      child = new Path(parent.name === undefined ? `${step}` : `${parent.name}.${step}`);
      parent.children.set(step, child);
      this.#pathCount++;
    }
    return child;
  }
}

/** Takes the string, number or word that starts with `byte`, the scanner's next. False if there is none. */
export function readScalar(scanner: JsonScanner, byte: number, cell: Cell): boolean {
  if (byte === QUOTE) {
    if (!scanner.readString(cell.text)) return false;
    cell.type = TEXT;
    return true;
  }
  if (byte === END) return false;
  const { bytes, at } = scanner;
  const numberEnd = readNumber(cell, bytes, at, bytes.length, POINT);
  scanner.at = numberEnd > at ? numberEnd : readWord(cell, bytes, at, bytes.length);
  return scanner.at > at;
}

export function syntaxFault(scanner: JsonScanner, expected: string): Fault {
  return { code: BAD_JSON, message: `This is not valid JSON: ${scanner.describe(expected)}.` };
}
