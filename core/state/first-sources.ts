import type { Rows } from "../archive/rows.ts";
import { getOrCreate } from "../lists.ts";
import { limits, sizes } from "../protocol/limits.ts";
import type { SourceRange, SourceValues } from "../protocol/messages/scanner.ts";
import { shapesOf } from "./shapes.ts";
import { charactersOfValues, fitted, newestValues, newestValuesIn, type TimedValue } from "./values.ts";

/** Keeps the newest values of the sources that come first by id, in bounded memory, from readings in any order. */
export class FirstSources {
  readonly #range: SourceRange;
  readonly #sources = new Map<string, TimedValue[]>();
  #characters = 0;
  /** Sources past this id have been given up. */
  #through: string | null = null;

  constructor(range: SourceRange) {
    this.#range = range;
  }

  valuesOf(source: string): readonly TimedValue[] {
    return this.#sources.get(source) ?? [];
  }

  add({ batch, rows }: Rows): void {
    if (rows.length === 0) return;
    const { sources, times } = batch;
    const shapes = shapesOf(batch);
    // By source and then by shape, the newest row.
    const newest = new Map<number, Map<number, number>>();
    for (const row of rows) {
      const byShape = getOrCreate(newest, sources[row]!, () => new Map<number, number>());
      const shape = typeof shapes === "number" ? shapes : shapes[row]!;
      if (times[row]! >= times[byShape.get(shape) ?? row]!) byShape.set(shape, row);
    }
    for (const [code, byShape] of newest) {
      if (!this.#wants(batch.text(code))) continue;
      const readings = Array.from(byShape.values(), (row) => ({ batch, row, time: times[row]! }));
      this.#add(batch.text(code), newestValuesIn(readings));
    }
  }

  /** Adds what another has found in the same range. */
  merge({ sources, through }: SourceValues): void {
    if (through !== null && this.#wants(through)) this.#through = through;
    for (const [source, values] of sources) if (this.#wants(source)) this.#add(source, values);
  }

  take(): SourceValues {
    this.#trim();
    return { sources: [...this.#sources], through: this.#through };
  }

  #wants(source: string): boolean {
    return source >= this.#range.from && (this.#through === null || source <= this.#through);
  }

  #add(source: string, added: TimedValue[]): void {
    const before = this.valuesOf(source);
    const { kept } = fitted(newestValues([...before, ...added]), limits.stateCharactersMax);
    this.#sources.set(source, kept);
    this.#characters += charactersOfValues(kept) - charactersOfValues(before);
    if (this.#sources.size > 2 * this.#range.limit || this.#characters > sizes.messageBytes / 2) this.#trim();
  }

  /** Sorts the sources, and gives up those that do not fit in an answer. */
  #trim(): void {
    const sorted = [...this.#sources].filter(([id]) => this.#wants(id)).sort(([a], [b]) => (a < b ? -1 : 1));
    this.#sources.clear();
    this.#characters = 0;
    for (const [index, [source, values]] of sorted.entries()) {
      if (index === this.#range.limit || this.#characters > sizes.messageBytes / 4) {
        this.#through = sorted[index - 1]![0];
        return;
      }
      this.#sources.set(source, values);
      this.#characters += charactersOfValues(values);
    }
  }
}
