import { digest, stir, unstir } from "./hash.ts";
import { BY_KEY, NO_LANE, NUMBER, type Sections, TEXT } from "./layout.ts";
import { RepeatCounter } from "./repeat-counter.ts";
import { belowMs } from "./times.ts";
import { encodeUtf8 } from "./utf8.ts";

/** Salts that keep the different kinds of hash apart. */
const BY_POSITION = 1;
const BY_REPEAT = 2;
const TYPE_SALT = 0x9e3779b9 | 0;

/**
 * For a request that is a piece of a larger input: how many readings equal to this one came earlier in that input. Only
 * the first of a request's equal readings needs the exact number; later ones may get less. It is called once for each
 * reading that is identified by content, in rising order of `index`. The content's hash is at `words[at]`.
 */
export type EarlierRepeats = (words: Int32Array, at: number, index: number, timeMs: number) => number;

/**
 * Computes the identities of one request's rows, a batch at a time. Identities are stored, so a reading must always get
 * the same one, whatever batch it is in and however that batch is laid out.
 */
export class Identifier {
  readonly #requestKey = new Int32Array(2);
  readonly #dedupe: boolean;
  readonly #repeats = new RepeatCounter();
  readonly #earlier: EarlierRepeats | undefined;

  constructor(requestKey: string, dedupe: boolean, earlier?: EarlierRepeats) {
    const key = encodeUtf8(requestKey);
    digest(key, 0, key.length, this.#requestKey, 0);
    this.#dedupe = dedupe;
    this.#earlier = earlier;
  }

  /**
   * A row with its own time is identified by its content and by how many equal rows came before it in the request. Any
   * other row is identified by the request's key and its index. `nanoseconds` is each time's part below the ms.
   * Returns the finished batch, which is a longer copy if it needs an optional section.
   */
  identify(plain: Sections, indexes: ArrayLike<number>, nanoseconds: ArrayLike<number>): Sections {
    const { stamped, identities, times } = plain;
    const anyByContent = this.#dedupe && stamped.includes(0);
    const hashes = anyByContent ? contentHashes(plain, nanoseconds) : new Int32Array(identities.length);
    if (anyByContent) this.#repeats.reserve(stamped.length);
    let repeats = !this.#dedupe && stamped.includes(0) ? new Uint32Array(stamped.length).fill(BY_KEY) : undefined;
    let finerThanTimes = false;
    for (let row = 0, at = 0; row < stamped.length; row++, at += 2) {
      if (nanoseconds[row] !== 0 && stamped[row] === 0) finerThanTimes ||= nanoseconds[row] !== belowMs(times[row]!);
      if (anyByContent && stamped[row] === 0) {
        const repeat = this.#repeats.count(hashes, at, this.#earlier?.(hashes, at, indexes[row]!, times[row]!));
        if (repeat === 0) continue;
        repeats ??= new Uint32Array(stamped.length);
        repeats[row] = repeat;
        markRepeat(hashes, at, repeat);
      } else {
        hashes[at] = this.#requestKey[0]! ^ indexes[row]!;
        hashes[at + 1] = this.#requestKey[1]! ^ BY_POSITION;
        stir(hashes, at, at + 2);
      }
    }
    identities.set(hashes);

    const sections = plain.extended({ nanoseconds: finerThanTimes, repeats: repeats !== undefined });
    if (repeats) sections.repeats!.set(repeats);
    if (sections.nanoseconds) {
      for (let row = 0; row < times.length; row++)
        sections.nanoseconds[row] = stamped[row] === 1 ? belowMs(times[row]!) : nanoseconds[row]!;
    }
    return sections;
  }
}

/** Whether a row is identified by its request's key and its position, and not by its content. */
export function isKeyed({ stamped, repeats }: Sections, row: number): boolean {
  return stamped[row] === 1 || repeats?.[row] === BY_KEY;
}

export function hasKeyedRows({ stamped, repeats }: Sections): boolean {
  return stamped.includes(1) || (repeats?.includes(BY_KEY) ?? false);
}

/**
 * Puts in `words` the two that a keyed row's identity was stirred from. The rows of one request share the second, and
 * the first differs only by XOR with their positions. So a batch need carry neither its key nor its positions.
 */
export function keyWordsOf({ identities }: Sections, row: number, words: Int32Array): void {
  words[0] = identities[2 * row]!;
  words[1] = identities[2 * row + 1]!;
  unstir(words);
}

/** Computes the identities of a batch that has all else. A keyed row's place in `identities` holds its key words. */
export function restoreIdentities(sections: Sections): void {
  const { identities, times, repeats } = sections;
  const hashes = contentHashes(sections, sections.nanoseconds ?? times.map(belowMs));
  for (let row = 0, at = 0; row < times.length; row++, at += 2) {
    if (isKeyed(sections, row)) {
      hashes[at] = identities[at]!;
      hashes[at + 1] = identities[at + 1]!;
      stir(hashes, at, at + 2);
    } else if (repeats?.[row]) markRepeat(hashes, at, repeats[row]!);
  }
  identities.set(hashes);
}

function markRepeat(hashes: Int32Array, at: number, repeat: number): void {
  hashes[at]! ^= repeat;
  hashes[at + 1]! ^= BY_REPEAT;
  stir(hashes, at, at + 2);
}

/** Each row's hash of its fields, source and time. */
function contentHashes(sections: Sections, nanoseconds: ArrayLike<number>): Int32Array {
  const { times, sources, textEnds, textBytes } = sections;
  const texts = new Int32Array(2 * textEnds.length);
  for (let code = 1; code < textEnds.length; code++) {
    digest(textBytes, textEnds[code - 1]!, textEnds[code]!, texts, 2 * code);
  }

  // Names are stirred once more than values, or {a: "b"} would equal {b: "a"}.
  const names = texts.slice();
  stir(names);

  // The cells' hashes are added up, so their order does not matter.
  const hashes = new Int32Array(2 * times.length);
  addDenseCells(sections, names, texts, hashes);
  if (sections.sparseValues.length > 0) addSparseCells(sections, names, texts, hashes);
  for (let row = 0; row < times.length; row++) {
    hashes[2 * row]! += texts[2 * sources[row]!]!;
    hashes[2 * row + 1]! += texts[2 * sources[row]! + 1]!;
  }
  stir(hashes);
  for (let row = 0; row < times.length; row++) {
    const wholeMs = Math.floor(times[row]!);
    hashes[2 * row]! ^= wholeMs;
    hashes[2 * row + 1]! ^= Math.floor(wholeMs / 2 ** 32);
  }
  stir(hashes);
  for (let row = 0; row < times.length; row++) hashes[2 * row]! ^= nanoseconds[row]!;
  stir(hashes);
  return hashes;
}

/** A cell's hash is that of its name, XOR its type and its value's 64 bits, stirred. A text's bits are its hash. */
function addDenseCells(sections: Sections, names: Int32Array, texts: Int32Array, sums: Int32Array): void {
  const { columnNames, columnLanes, columnTypes, denseNumbers, denseTexts } = sections;
  const rows = sections.times.length;
  const numberWords = wordsOf(denseNumbers);
  const cells = new Int32Array(2 * rows);
  for (let column = 0; column < columnLanes.length; column++) {
    if (columnLanes[column] === NO_LANE) continue;
    const start = columnLanes[column]! * rows;
    const isNumber = columnTypes[column] === NUMBER;
    const nameLow = names[2 * columnNames[column]!]! ^ Math.imul(columnTypes[column]!, TYPE_SALT);
    const nameHigh = names[2 * columnNames[column]! + 1]!;
    const words = isNumber ? numberWords : texts;
    for (let row = 0; row < rows; row++) {
      const at = 2 * (isNumber ? start + row : denseTexts[start + row]!);
      cells[2 * row] = nameLow ^ words[at]!;
      cells[2 * row + 1] = nameHigh ^ words[at + 1]!;
    }
    stir(cells);
    for (let row = 0; row < rows; row++) {
      if (isNumber ? Number.isNaN(denseNumbers[start + row]) : denseTexts[start + row] === 0) continue;
      sums[2 * row]! += cells[2 * row]!;
      sums[2 * row + 1]! += cells[2 * row + 1]!;
    }
  }
}

function addSparseCells(sections: Sections, names: Int32Array, texts: Int32Array, sums: Int32Array): void {
  const { columnNames, sparseStarts, sparseColumns, sparseTypes, sparseValues } = sections;
  const cells = wordsOf(sparseValues).slice();
  for (let cell = 0; cell < sparseValues.length; cell++) {
    if (sparseTypes[cell] === TEXT) {
      cells[2 * cell] = texts[2 * sparseValues[cell]!]!;
      cells[2 * cell + 1] = texts[2 * sparseValues[cell]! + 1]!;
    }
    const name = 2 * columnNames[sparseColumns[cell]!]!;
    cells[2 * cell]! ^= names[name]! ^ Math.imul(sparseTypes[cell]!, TYPE_SALT);
    cells[2 * cell + 1]! ^= names[name + 1]!;
  }
  stir(cells);
  for (let row = 0; row + 1 < sparseStarts.length; row++) {
    for (let cell = sparseStarts[row]!; cell < sparseStarts[row + 1]!; cell++) {
      sums[2 * row]! += cells[2 * cell]!;
      sums[2 * row + 1]! += cells[2 * cell + 1]!;
    }
  }
}

function wordsOf(numbers: Float64Array): Int32Array {
  return new Int32Array(numbers.buffer, numbers.byteOffset, 2 * numbers.length);
}
