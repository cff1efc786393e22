/**
 * The bytes of a batch, format version 2. They are stored, so any change here needs a new version.
 *
 * All numbers are little-endian. Sections follow each other without padding, widest elements first, so that each
 * can be viewed in place when the batch starts on a multiple of 8.
 *
 *   header        u32 × 8                      the version and flags, then the seven counts of `Shape` in their order
 *   times         f64 × rows                   Unix ms
 *   denseNumbers  f64 × rows × numberLanes     a lane per dense number column; NaN is NULL
 *   sparseValues  f64 × sparseCells            a number, a text code, or 0 or 1 for a boolean
 *   identities    u32 × rows × 2               low word, high word
 *   sparseStarts  u32 × (rows + 1)             where each row's sparse cells begin; absent if there are none
 *   textEnds      u32 × (texts + 1)            text `code` is textBytes[textEnds[code - 1], textEnds[code])
 *   sources       u16 × rows                   text codes
 *   denseTexts    u16 × rows × textLanes       a lane per dense text column; 0 is NULL
 *   sparseColumns u16 × sparseCells            an index into the directory
 *   columnNames   u16 × columns                the directory: a text code,
 *   columnLanes   u16 × columns                  a lane or `NO_LANE`,
 *   columnTypes   u8  × columns                  and the types of its cells, ORed
 *   sparseTypes   u8  × sparseCells
 *   stamped       u8  × rows
 *   textBytes     u8  × textBytes              UTF-8
 *
 * Two optional sections may follow, from the next multiple of 4. Each has a flag in the high half of the header's
 * first word, and is there only if some row needs it. A batch with neither is written as version 1, which had none.
 *
 *   nanoseconds   u32 × rows                   each time's part below the ms, where `times` cannot give it
 *   repeats       u32 × rows                   how many equal rows came before in the request, or `BY_KEY`
 *
 * A column is dense if it holds only numbers or only texts and a lane is no larger than its cells would be. All
 * other cells are sparse, stored row by row, so a batch's size is linear in its cells whatever their names.
 */
const plainVersion = 1;
const extendedVersion = 2;
const HAS_NANOSECONDS = 1 << 16;
const HAS_REPEATS = 1 << 17;

/** In `repeats`: the row is identified by its request's key and its position. A stamped row always is. */
export const BY_KEY = 0xffffffff;

/** Which optional sections a batch has. */
export interface Extras {
  nanoseconds: boolean;
  repeats: boolean;
}

const firstWordOf = ({ nanoseconds, repeats }: Extras) =>
  nanoseconds || repeats
    ? extendedVersion | (nanoseconds ? HAS_NANOSECONDS : 0) | (repeats ? HAS_REPEATS : 0)
    : plainVersion;
const noExtras: Extras = { nanoseconds: false, repeats: false };

/** The type of a cell. The last three are bits, so that a column can hold a set of them. */
export const NULL = 0;
export const NUMBER = 1;
export const TEXT = 2;
export const BOOLEAN = 4;
export type CellType = typeof NULL | typeof NUMBER | typeof TEXT | typeof BOOLEAN;

export const NO_LANE = 0xffff;
export const textsMax = 0xffff;

/** The bytes that each part adds to a batch. */
export const cost = { header: 32, row: 19, sparseStart: 4, sparseCell: 11, column: 5, text: 4 } as const;

export interface Shape {
  rows: number;
  columns: number;
  numberLanes: number;
  textLanes: number;
  sparseCells: number;
  texts: number;
  textBytes: number;
}

const newBytes = (length: number): Uint8Array => new Uint8Array(new ArrayBuffer(length));

/** Views of the sections of one batch, for reading or writing. */
export class Sections {
  readonly bytes: Uint8Array;
  readonly times: Float64Array;
  readonly denseNumbers: Float64Array;
  readonly sparseValues: Float64Array;
  readonly identities: Uint32Array;
  readonly sparseStarts: Uint32Array;
  readonly textEnds: Uint32Array;
  readonly sources: Uint16Array;
  readonly denseTexts: Uint16Array;
  readonly sparseColumns: Uint16Array;
  readonly columnNames: Uint16Array;
  readonly columnLanes: Uint16Array;
  readonly columnTypes: Uint8Array;
  readonly sparseTypes: Uint8Array;
  readonly stamped: Uint8Array;
  readonly textBytes: Uint8Array;
  readonly nanoseconds: Uint32Array | undefined;
  readonly repeats: Uint32Array | undefined;
  readonly #shape: Shape;

  /** A zeroed batch with its header written. `zeroed` gives its bytes, which must start on a multiple of 8. */
  static allocate(shape: Shape, extras = noExtras, zeroed = newBytes): Sections {
    const bytes = zeroed(byteLengthOf(shape, extras));
    const { rows, columns, numberLanes, textLanes, sparseCells, texts, textBytes } = shape;
    const header = [firstWordOf(extras), rows, columns, numberLanes, textLanes, sparseCells, texts, textBytes];
    new Uint32Array(bytes.buffer, bytes.byteOffset, header.length).set(header);
    return new Sections(bytes, shape, extras);
  }

  /** Throws unless the bytes are a whole batch of a known version. */
  static open(bytes: Uint8Array): Sections {
    if (bytes.length < cost.header) throw new Error(`A batch cannot be only ${bytes.length} bytes long.`);
    const aligned = bytes.byteOffset % 8 === 0 ? bytes : new Uint8Array(bytes);
    const header = new Uint32Array(aligned.buffer, aligned.byteOffset, 8);
    const extras = { nanoseconds: (header[0]! & HAS_NANOSECONDS) !== 0, repeats: (header[0]! & HAS_REPEATS) !== 0 };
    if (header[0] !== firstWordOf(extras)) throw new Error(`Unknown batch format version ${header[0]}.`);
    const shape = {
      rows: header[1]!,
      columns: header[2]!,
      numberLanes: header[3]!,
      textLanes: header[4]!,
      sparseCells: header[5]!,
      texts: header[6]!,
      textBytes: header[7]!,
    };
    const expected = byteLengthOf(shape, extras);
    if (bytes.length !== expected) throw new Error(`A batch of ${expected} bytes came as ${bytes.length}.`);
    return new Sections(aligned, shape, extras);
  }

  /** A batch that has no optional section, with these added and zeroed. It is a copy, unless there are none. */
  extended(extras: Extras): Sections {
    if (!extras.nanoseconds && !extras.repeats) return this;
    const sections = Sections.allocate(this.#shape, extras);
    sections.bytes.set(this.bytes.subarray(cost.header), cost.header);
    return sections;
  }

  private constructor(bytes: Uint8Array, shape: Shape, extras: Extras) {
    const { rows, columns, sparseCells } = shape;
    const { buffer } = bytes;
    let offset = bytes.byteOffset + cost.header;
    const next = <View>(View: ViewClass<View>, length: number): View => {
      const start = offset;
      offset += length * View.BYTES_PER_ELEMENT;
      return new View(buffer, start, length);
    };
    this.bytes = bytes;
    this.times = next(Float64Array, rows);
    this.denseNumbers = next(Float64Array, rows * shape.numberLanes);
    this.sparseValues = next(Float64Array, sparseCells);
    this.identities = next(Uint32Array, rows * 2);
    this.sparseStarts = next(Uint32Array, sparseCells > 0 ? rows + 1 : 0);
    this.textEnds = next(Uint32Array, shape.texts + 1);
    this.sources = next(Uint16Array, rows);
    this.denseTexts = next(Uint16Array, rows * shape.textLanes);
    this.sparseColumns = next(Uint16Array, sparseCells);
    this.columnNames = next(Uint16Array, columns);
    this.columnLanes = next(Uint16Array, columns);
    this.columnTypes = next(Uint8Array, columns);
    this.sparseTypes = next(Uint8Array, sparseCells);
    this.stamped = next(Uint8Array, rows);
    this.textBytes = next(Uint8Array, shape.textBytes);
    offset += -offset & 3;
    this.nanoseconds = extras.nanoseconds ? next(Uint32Array, rows) : undefined;
    this.repeats = extras.repeats ? next(Uint32Array, rows) : undefined;
    this.#shape = shape;
  }
}

interface ViewClass<View> {
  readonly BYTES_PER_ELEMENT: number;
  new (buffer: ArrayBufferLike, byteOffset: number, length: number): View;
}

function byteLengthOf(shape: Shape, extras: Extras): number {
  const plain =
    cost.header +
    shape.rows * (cost.row + 8 * shape.numberLanes + 2 * shape.textLanes) +
    (shape.sparseCells > 0 ? (shape.rows + 1) * cost.sparseStart + shape.sparseCells * cost.sparseCell : 0) +
    shape.columns * cost.column +
    (shape.texts + 1) * cost.text +
    shape.textBytes;
  const extraCount = Number(extras.nanoseconds) + Number(extras.repeats);
  return extraCount === 0 ? plain : plain + (-plain & 3) + 4 * extraCount * shape.rows;
}
