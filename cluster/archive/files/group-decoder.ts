import { Batch } from "../../../core/batch/batch.ts";
import { ColumnsBuilder } from "../../../core/batch/columns-builder.ts";
import { Dictionary } from "../../../core/batch/dictionary.ts";
import { restoreIdentities } from "../../../core/batch/identity.ts";
import { BOOLEAN, BY_KEY, NUMBER, type Sections, TEXT } from "../../../core/batch/layout.ts";
import { Span } from "../../../core/batch/row.ts";
import { belowMs, joinTime } from "../../../core/batch/times.ts";
import { decodeUtf8 } from "../../../core/batch/utf8.ts";
import { getOrCreate } from "../../../core/lists.ts";
import type { Cells } from "./format/column.ts";
import { decodeChunk } from "./format/decode-chunk.ts";
import { type Layout, type OwnName, ownKinds } from "./layout.ts";

const cellTypes = { number: NUMBER, text: TEXT, boolean: BOOLEAN } as const;

/** Makes one batch of the chunks of a row group. */
export class GroupDecoder {
  readonly #layout: Layout;
  readonly #rowCount: number;
  readonly #wanted: ReadonlySet<string> | undefined;
  readonly #builder: ColumnsBuilder;
  /** Only those that have a value. */
  readonly #own: Partial<Record<OwnName, Cells>> = {};

  /** `wanted` has the fields' names in lower case. If it is given, the batch's identities are all zero. */
  constructor(layout: Layout, rowCount: number, wanted: ReadonlySet<string> | undefined) {
    this.#layout = layout;
    this.#rowCount = rowCount;
    this.#wanted = wanted;
    this.#builder = new ColumnsBuilder(rowCount);
  }

  add(column: number, bytes: Uint8Array, gzipped: boolean): void {
    const { own, fields } = this.#layout;
    const ownName = own[column];
    if (ownName === undefined) {
      const [name, kind] = fields[column - own.length]!;
      const { values, rows } = decodeChunk({ kind, bytes, gzipped }, this.#rowCount, this.#builder.texts);
      this.#builder.add(name, cellTypes[kind], values, rows);
      return;
    }
    const texts = ownName === "_rare" ? new Dictionary() : this.#builder.texts;
    const cells = decodeChunk({ kind: ownKinds[ownName], bytes, gzipped }, this.#rowCount, texts);
    if (ownName === "_rare") this.#addRare(cells, texts);
    else if (cells.values.length > 0) this.#own[ownName] = cells;
  }

  finish(): Batch {
    const { source, time, _nanoseconds, _exact_time, _stamped, _repeat, _position } = this.#own;
    const wholeMs = time!.values;
    let finerThanTimes = false;
    each(_nanoseconds, (row, value) => {
      finerThanTimes ||= belowMs(joinTime(wholeMs[row]!, value)) !== value;
    });
    const sections = this.#builder.finish({
      nanoseconds: finerThanTimes || _exact_time !== undefined,
      repeats: _repeat !== undefined || (_position?.values.length ?? 0) > (_stamped?.values.length ?? 0),
    });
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

  #addRare(cells: Cells, objects: Dictionary): void {
    type Found = { name: string; type: keyof typeof cellTypes; values: number[]; rows: number[] };
    const found = new Map<string, Found>();
    each(cells, (row, code) => {
      const json = objects.bytesOf(code);
      for (const [name, value] of Object.entries(JSON.parse(decodeUtf8(json, 0, json.length)))) {
        if (this.#wanted && !this.#wanted.has(name.toLowerCase())) continue;
        const type = typeof value === "string" ? "text" : typeof value === "number" ? "number" : "boolean";
        const { values, rows } = getOrCreate(
          found,
          `${type} ${name}`,
          (): Found => ({ name, type, values: [], rows: [] }),
        );
        values.push(typeof value === "string" ? this.#builder.texts.codeOf(Span.of(value)) : Number(value));
        rows.push(row);
      }
    });
    for (const { name, type, values, rows } of found.values())
      this.#builder.add(name, cellTypes[type], new Float64Array(values), new Uint16Array(rows));
  }
}

function each(cells: Cells | undefined, visit: (row: number, value: number, at: number) => void): void {
  if (!cells) return;
  const { values, rows } = cells;
  for (let at = 0; at < values.length; at++) visit(rows ? rows[at]! : at, values[at]!, at);
}
