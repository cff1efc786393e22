import { Batch } from "../../../core/batch/batch.ts";
import { ColumnsBuilder } from "../../../core/batch/columns-builder.ts";
import { Dictionary } from "../../../core/batch/dictionary.ts";
import { restoreIdentities } from "../../../core/batch/identity.ts";
import { BOOLEAN, BY_KEY, type CellType, NUMBER, type Sections, TEXT } from "../../../core/batch/layout.ts";
import { Span } from "../../../core/batch/row.ts";
import { belowMs, joinTime } from "../../../core/batch/times.ts";
import { getOrCreate } from "../../../core/lists.ts";
import type { Value } from "../../../core/protocol/data/reading.ts";
import type { Cells, ColumnKind } from "./format/column.ts";
import { decodeChunk } from "./format/decode-chunk.ts";
import type { Scratch } from "./format/scratch.ts";
import { type Layout, type OwnName, ownKinds } from "./layout.ts";
import { spell } from "./time-copy.ts";

const cellTypes = { number: NUMBER, text: TEXT, boolean: BOOLEAN } as const;

/** Makes one batch of the chunks of a row group. */
export class GroupDecoder {
  readonly #layout: Layout;
  readonly #rowCount: number;
  readonly #wanted: ReadonlySet<string> | undefined;
  readonly #scratch: Scratch;
  readonly #builder: ColumnsBuilder;
  /** Only those that have a value. */
  readonly #own: Partial<Record<OwnName, Cells>> = {};
  /** The values that came one at a time, by type and name. */
  readonly #loose = new Map<string, { name: string; type: CellType; values: number[]; rows: number[] }>();

  /** `wanted` has the fields' names in lower case. If it is given, the batch's identities are all zero. */
  constructor(layout: Layout, rowCount: number, wanted: ReadonlySet<string> | undefined, scratch: Scratch) {
    scratch.reset();
    this.#scratch = scratch;
    this.#layout = layout;
    this.#rowCount = rowCount;
    this.#wanted = wanted;
    this.#builder = new ColumnsBuilder(rowCount);
  }

  /** Takes the columns in the file's order. */
  add(column: number, bytes: Uint8Array, gzipped: boolean): void {
    const { own, fields } = this.#layout;
    const ownName = own[column];
    const decode = (kind: ColumnKind, texts = this.#builder.texts) =>
      decodeChunk({ kind, bytes, gzipped }, this.#rowCount, texts, this.#scratch);
    const eachText = (visit: (row: number, text: string) => void) => {
      const texts = new Dictionary();
      each(decode("text", texts), (row, code) => visit(row, texts.textOf(code)));
    };
    if (ownName === "_rare") {
      eachText((row, json) => {
        for (const [name, value] of Object.entries<Value>(JSON.parse(json)))
          if (this.#wanted?.has(name.toLowerCase()) ?? true) this.#addValue(name, row, value);
      });
    } else if (ownName) {
      const cells = decode(ownKinds[ownName]);
      if (cells.values.length > 0) this.#own[ownName] = cells;
    } else {
      const [name, kind] = fields[column - own.length]!;
      if (kind === "timeCopy") {
        eachText((row, format) => this.#addValue(name, row, spell(format, this.#own.time!.values[row]!)));
      } else {
        const { values, rows } = decode(kind);
        this.#builder.add(name, cellTypes[kind], values, rows);
      }
    }
  }

  /** A `fleeting` batch lies in the scratch buffer. */
  finish(fleeting = false): Batch {
    for (const { name, type, values, rows } of this.#loose.values())
      this.#builder.add(name, type, new Float64Array(values), new Uint16Array(rows));
    const { source, time, _nanoseconds, _exact_time, _stamped, _repeat, _position } = this.#own;
    const wholeMs = time!.values;
    let finerThanTimes = false;
    each(_nanoseconds, (row, value) => {
      finerThanTimes ||= belowMs(joinTime(wholeMs[row]!, value)) !== value;
    });
    const extras = {
      nanoseconds: finerThanTimes || _exact_time !== undefined,
      repeats: _repeat !== undefined || (_position?.values.length ?? 0) > (_stamped?.values.length ?? 0),
    };
    const sections = this.#builder.finish(extras, fleeting ? (length) => this.#scratch.zeroed(length) : undefined);
    const { times, sources, stamped, nanoseconds } = sections;
    const codes = source!.values;
    for (let row = 0; row < codes.length; row++) sources[row] = codes[row]!;
    times.set(wholeMs);
    each(_nanoseconds, (row, value) => {
      times[row] = joinTime(wholeMs[row]!, value);
      if (nanoseconds) nanoseconds[row] = value;
    });
    each(_exact_time, (row, value) => (times[row] = value));
    each(_stamped, (row) => (stamped[row] = 1));
    if (!this.#wanted) this.#identify(sections);
    return new Batch(sections.bytes);
  }

  #identify(sections: Sections): void {
    const { _repeat, _key_low, _key_high, _position } = this.#own;
    const { identities, repeats } = sections;
    each(_repeat, (row, value) => (repeats![row] = value));
    each(_position, (row, value, at) => {
      identities[2 * row] = _key_low!.values[at]! ^ value;
      identities[2 * row + 1] = _key_high!.values[at]!;
      if (repeats) repeats[row] = BY_KEY;
    });
    restoreIdentities(sections);
  }

  #addValue(name: string, row: number, value: Value): void {
    const type: CellType = typeof value === "string" ? TEXT : typeof value === "number" ? NUMBER : BOOLEAN;
    const { values, rows } = getOrCreate(this.#loose, `${type} ${name}`, () => ({ name, type, values: [], rows: [] }));
    values.push(typeof value === "string" ? this.#builder.texts.codeOf(Span.of(value)) : Number(value));
    rows.push(row);
  }
}

function each(cells: Cells | undefined, visit: (row: number, value: number, at: number) => void): void {
  if (!cells) return;
  const { values, rows } = cells;
  for (let at = 0; at < values.length; at++) visit(rows ? rows[at]! : at, values[at]!, at);
}
