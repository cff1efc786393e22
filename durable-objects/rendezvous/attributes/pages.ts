import { firstIndex } from "../../../core/lists.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import { weigh } from "../../../runtime/cache/weight.ts";
import { onwards, sortable } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";

const pagePrefix = "attributes/page/";
const indexPrefix = "attributes/index/";
/** A look-up reads a whole page, and a change writes one. */
const pageBytesMax = 128 * 1024;

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** The pages of one version, in the order of their sources. The first also takes the sources before its `first`. */
export type Index = PageEntry[];
export type PageEntry = [first: string, id: number, bytes: number];

/** A source, and its history as JSON in UTF-8. It is decoded only if it is wanted. */
export type StoredRow = [source: string, history: Uint8Array];

export const encodeRow = (source: string, json: string): StoredRow => [source, encoder.encode(json)];
export const jsonOf = ([, history]: StoredRow) => decoder.decode(history);
export const bytesOfRow = ([source, history]: StoredRow) => source.length + history.length;

/** The place in an index of the page that would hold a source. */
export const placeOf = (index: Index, source: string) =>
  Math.max(0, firstIndex(index, ([first]) => first > source) - 1);

/** Stores sources' histories in sorted pages. A page is never changed, so versions share those that they have in common. */
export class Pages {
  readonly #records: Records;
  readonly #indexes = new Cache<Index>();

  constructor(records: Records) {
    this.#records = records;
  }

  /** Undefined for a version that has been dropped. */
  index(version: number): Index | undefined {
    if (version === 0) return [];
    const key = indexPrefix + sortable(version);
    const cached = this.#indexes.get(key);
    const index = cached ?? this.#records.get<Index>(key);
    if (index && !cached) this.#indexes.set(key, index, weigh(key, index));
    return index;
  }

  putIndex(version: number, index: Index): void {
    this.#records.add(indexPrefix + sortable(version), index);
  }

  sizeOfIndex(version: number): number {
    return this.#records.sizeOf(indexPrefix + sortable(version));
  }

  deleteIndex(version: number): void {
    const key = indexPrefix + sortable(version);
    this.#indexes.delete(key);
    this.#records.delete(key);
  }

  /** Undefined for a page that has been dropped. */
  read(id: number): StoredRow[] | undefined {
    const page = this.#open(id);
    return page?.sources.map((_, at) => page.rowAt(at));
  }

  /** As `read`, for just these sources. A source that the page lacks leaves a hole. */
  find(id: number, sources: string[]): (StoredRow | undefined)[] | undefined {
    const page = this.#open(id);
    if (!page) return undefined;
    return sources.map((source) => {
      const at = firstIndex(page.sources, (each) => each >= source);
      return page.sources[at] === source ? page.rowAt(at) : undefined;
    });
  }

  /** Writes sorted rows as pages of about equal size, numbered from `firstId`. */
  write(rows: StoredRow[], firstId: number): Index {
    const total = rows.reduce((sum, row) => sum + bytesOfRow(row), 0);
    const share = total / Math.ceil(total / pageBytesMax);
    const index: Index = [];
    for (let start = 0; start < rows.length; ) {
      const [sources, ends, id] = [[] as string[], [] as number[], firstId + index.length];
      let bytes = 0;
      for (let at = start; at < rows.length && bytes < share; at++) {
        bytes += bytesOfRow(rows[at]!);
        sources.push(rows[at]![0]);
        ends.push((ends.at(-1) ?? 0) + rows[at]![1].length);
      }
      const histories = new Uint8Array(ends.at(-1)!);
      for (const at of sources.keys()) histories.set(rows[start + at]![1], ends[at - 1] ?? 0);
      this.#records.add(pagePrefix + sortable(id), { sources, ends }, histories);
      index.push([sources[0]!, id, bytes]);
      start += sources.length;
    }
    return index;
  }

  delete(id: number): void {
    this.#records.delete(pagePrefix + sortable(id));
  }

  deleteFrom(id: number): void {
    this.#records.deleteRange(onwards(pagePrefix, id));
  }

  #open(id: number) {
    const page = this.#records.read<{ sources: string[]; ends: number[] }>(pagePrefix + sortable(id));
    if (!page) return undefined;
    const { sources, ends } = page.value;
    const rowAt = (at: number): StoredRow => [sources[at]!, page.bytes.subarray(ends[at - 1] ?? 0, ends[at])];
    return { sources, rowAt };
  }
}
