import { BatchCopier } from "../../core/archive/batch-copier.ts";
import type { Rows } from "../../core/archive/rows.ts";
import { type History, keyOf } from "../../core/attributes/history.ts";
import { JoinedBatch } from "../../core/attributes/joined-batch.ts";
import { Batch } from "../../core/batch/batch.ts";
import { sizes } from "../../core/protocol/limits.ts";
import type { FoundAttributes } from "../../core/protocol/messages/attributes.ts";
import type { RequestOf } from "../../core/protocol/messages/messages.ts";
import type { AttributeField, AttributesVersion } from "../../core/protocol/metadata/attributes.ts";
import { CallerCache } from "../../runtime/cache/caller-cache.ts";
import { bytesOf, entryBytes } from "../../runtime/cache/weight.ts";
import type { Caller } from "../../runtime/port.ts";

/** One call asks for no more sources than this, by number and by the length of their ids. */
const askedMax = { sources: 32_768, characters: sizes.messageBytes / 4 } as const;
/** Past this, a reader forgets all that it has looked up. That holds a site for every source of a full table. */
const knownBytesMax = 16 * 1024 * 1024;
const mapEntryBytes = 40;
const noHistory: History = [];

/** Calls the rendezvous. Throws a `Failure`. */
type Ask = (request: RequestOf<"rendezvous", "findAttributes">) => Promise<FoundAttributes>;

interface Known {
  bySource: Map<string, History>;
  /** No other source has any of the attributes. */
  isAll: boolean;
  bytes: number;
}

const cache = new CallerCache<Known>();

/** Joins some attributes, at one version, to readings. It looks up only the sources that it meets, and caches them. */
export class AttributeReader {
  /** By key. */
  readonly names: ReadonlyMap<string, string>;
  readonly #caller: Caller;
  readonly #version: number;
  /** Undefined for all, which the rendezvous gives out without parsing them. */
  readonly #keys: string[] | undefined;
  readonly #cacheKey: string;
  readonly #ask: Ask;
  /** The last answer. It is held outside the cache, so that work goes on whatever is evicted. */
  #latest: Known = { bySource: new Map(), isAll: false, bytes: 0 };
  /** Once an answer has been cut short, about as many are asked for as it had, which saves the rendezvous work. */
  #askedMax: number = askedMax.sources;

  /** For those of `fields` that are attributes, or with no list for all. Undefined if there are none. */
  static of(
    caller: Caller,
    { incarnation, attributes }: { incarnation: string; attributes?: AttributesVersion | undefined },
    fields: readonly string[] | undefined,
    ask: Ask,
  ): AttributeReader | undefined {
    const wanted = attributes && fields && new Set(fields.map(keyOf));
    const joined = attributes?.fields.filter(({ name }) => wanted?.has(keyOf(name)) ?? true) ?? [];
    return joined.length > 0 ? new AttributeReader(caller, incarnation, attributes!, joined, ask) : undefined;
  }

  private constructor(caller: Caller, incarnation: string, all: AttributesVersion, fields: AttributeField[], ask: Ask) {
    this.names = new Map(fields.map(({ name }) => [keyOf(name), name]));
    this.#caller = caller;
    this.#version = all.version;
    this.#keys = fields.length < all.fields.length ? [...this.names.keys()] : undefined;
    // A version that changes only other attributes leaves the cache valid.
    this.#cacheKey = JSON.stringify([incarnation, fields.map(({ name, changedIn }) => [name, changedIn])]);
    this.#ask = ask;
  }

  /** Joins as many of the first rows as it can without a call. The batch is right only for the rows that it returns. */
  joinKnown({ batch, rows }: Rows): Rows {
    const cached = cache.get(this.#caller, this.#cacheKey);
    const histories = new Array<History | undefined>(batch.textCount + 1);
    let count = 0;
    for (; count < rows.length; count++) {
      const code = batch.sources[rows[count]!]!;
      histories[code] ??= this.#historyOf(batch.text(code), cached);
      if (histories[code] === undefined) break;
    }
    return { batch: new JoinedBatch(batch, this.names, histories), rows: rows.subarray(0, count) };
  }

  /** The same rows in order, joined, in as many runs as memory requires. Throws a `Failure`, as all that follow do. */
  async *join({ batch, rows }: Rows): AsyncGenerator<Rows> {
    for (let rest = rows; rest.length > 0; ) {
      let joined = this.joinKnown({ batch, rows: rest });
      if (joined.rows.length === 0) {
        await this.loadFor([{ batch, rows: rest }]);
        joined = this.joinKnown({ batch, rows: rest });
      }
      rest = rest.subarray(joined.rows.length);
      yield joined;
    }
  }

  /** As `join`, for many batches. It reads up to `aheadReadings` ahead, to look up their sources in one call. */
  async *joinAll(parts: AsyncIterable<Rows>, aheadReadings: number): AsyncGenerator<Rows> {
    let [held, readings, bytes] = [[] as Rows[], 0, 0];
    for await (const part of parts) {
      held.push(part);
      readings += part.rows.length;
      bytes += part.batch.bytes.length;
      if (readings < aheadReadings && bytes < sizes.batchBytes) continue;
      yield* this.#joinHeld(held);
      [held, readings, bytes] = [[], 0, 0];
    }
    yield* this.#joinHeld(held);
  }

  /** Copies readings, with their attributes, into real batches. Each comes with the rows that it was made from. */
  async *copy(readings: Rows): AsyncGenerator<{ bytes: Uint8Array; rows: Uint16Array }> {
    for await (const { batch, rows } of this.join(readings)) {
      for (let given = 0; given < rows.length; ) {
        const copier = new BatchCopier();
        for (let next = given; next < rows.length && copier.bytes < sizes.batchBytes; next++)
          copier.add(batch, rows[next]!);
        for (const bytes of copier.finish()) {
          const { count } = new Batch(bytes);
          yield { bytes, rows: rows.subarray(given, given + count) };
          given += count;
        }
      }
    }
  }

  /** Each source's history, in order. */
  async *historiesOf(sources: readonly string[]): AsyncGenerator<History> {
    for (const [index, source] of sources.entries()) {
      const known = () => this.#historyOf(source, cache.get(this.#caller, this.#cacheKey));
      if (!known()) await this.#load(sources.slice(index, index + askedMax.sources));
      yield known()!;
    }
  }

  /** Looks up the first sources of these readings that are not at hand, in one call at most. */
  loadFor(parts: Iterable<Rows>): Promise<void> {
    function* sources() {
      for (const { batch, rows } of parts) for (const row of rows) yield batch.source(row);
    }
    return this.#load(sources());
  }

  async *#joinHeld(parts: Rows[]): AsyncGenerator<Rows> {
    if (parts.length > 1) await this.loadFor(parts);
    for (const part of parts) yield* this.join(part);
  }

  async #load(sources: Iterable<string>): Promise<void> {
    const cached = cache.get(this.#caller, this.#cacheKey);
    if (cached?.isAll || this.#latest.isAll) return;
    const lacking = new Set<string>();
    let characters = 0;
    for (const source of sources) {
      if (lacking.has(source) || this.#historyOf(source, cached)) continue;
      lacking.add(source);
      characters += source.length;
      if (lacking.size >= this.#askedMax || characters >= askedMax.characters) break;
    }
    if (lacking.size === 0) return;
    const asked = [...lacking];
    this.#keep(asked, await this.#ask({ version: this.#version, keys: this.#keys, sources: asked }));
  }

  #keep(asked: string[], { histories: texts, picks, all }: FoundAttributes): void {
    if (!all && picks.length < asked.length) this.#askedMax = picks.length;
    else if (asked.length === this.#askedMax)
      this.#askedMax = Math.min(askedMax.sources, Math.ceil(1.25 * asked.length));
    const histories = texts.map((json) => JSON.parse(json) as History);
    const bySource = new Map<string, History>();
    for (let index = 0; index < picks.length; index++) bySource.set((all ?? asked)[index]!, histories[picks[index]!]!);
    let bytes = entryBytes + bytesOf(histories);
    for (const source of bySource.keys()) bytes += mapEntryBytes + bytesOf(source);
    this.#latest = { bySource, isAll: all !== undefined, bytes };

    let known = cache.get(this.#caller, this.#cacheKey);
    if (!known || known.bytes + bytes > knownBytesMax) known = { bySource: new Map(), isAll: false, bytes: 0 };
    for (const [source, history] of bySource) known.bySource.set(source, history);
    known.isAll ||= all !== undefined;
    known.bytes += bytes;
    cache.set(this.#caller, this.#cacheKey, known, known.bytes);
  }

  #historyOf(source: string, cached: Known | undefined): History | undefined {
    const latest = this.#latest;
    const found = cached?.bySource.get(source) ?? latest.bySource.get(source);
    return found ?? (cached?.isAll || latest.isAll ? noHistory : undefined);
  }
}
