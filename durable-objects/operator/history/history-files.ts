import { fileName, queryPrefix } from "../../../core/archive/keys.ts";
import type { TimeSpan } from "../../../core/archive/spans.ts";
import type { PublishedResult } from "../../../core/protocol/data/result.ts";
import { done, type Reply } from "../../../core/protocol/messages/reply.ts";
import { incarnationOf } from "../../../core/protocol/names.ts";
import { never } from "../../../core/protocol/time.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import { randomId } from "../../../runtime/calls.ts";
import { crc32, gunzipSync, gzipSync } from "../../../runtime/compression.ts";
import type { Port } from "../../../runtime/port.ts";
import { before, between, numberEnding, sortable, under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";

/** The index, by a file's first start. */
const filePrefix = "file/";
/** The same files, by when their oldest result was made. */
const agePrefix = "fileAge/";
/** Files that may be in the bucket and are not in the index, by when to delete them. */
const strayPrefix = "stray/";
/** Long enough for any write that is still on its way to land, and for any read of a replaced file to end. */
const strayMs = 10 * 60_000;
const straysPerSweepMax = 1000;

/** A gzipped JSON array of the results that start in a span, in order of position. No two files' spans overlap. */
export interface HistoryFile extends TimeSpan {
  key: string;
  bytes: number;
  crc: number;
  /** The end of its last window. */
  end: number;
  /** When its oldest and its newest result were made. */
  made: { oldest: number; newest: number };
}

export interface HistoryFilesState {
  /** The size of the files in the index. Null until a write has been begun, so that there is nothing to purge. */
  bucketBytes: number | null;
}

/** A file that is in the bucket. It will be deleted as a stray, unless it is passed to `replace`. */
export interface WrittenFile {
  file: HistoryFile;
  strayKey: string;
}

const ageKeyOf = ({ made, from }: HistoryFile) => `${agePrefix}${sortable(Math.ceil(made.oldest))}/${sortable(from)}`;

/** The part of a history that has moved to the bucket. The index alone says which files exist. */
export class HistoryFiles {
  readonly #port: Port;
  readonly #records: Records;
  readonly #state: HistoryFilesState;
  /** A file is often read for several pages in a row. */
  readonly #contents = new Cache<PublishedResult[]>();

  constructor(port: Port, records: Records, state: HistoryFilesState) {
    this.#port = port;
    this.#records = records;
    this.#state = state;
  }

  /** When `sweep` has something to delete. */
  get sweepAt(): number {
    const key = this.#state.bucketBytes === null ? undefined : this.#records.first(under(strayPrefix));
    return key === undefined ? never : numberEnding(key.slice(0, key.lastIndexOf("/")));
  }

  /** The file that holds the result that was made first. */
  get oldest(): HistoryFile | undefined {
    const key = this.#state.bucketBytes ? this.#records.first(under(agePrefix)) : undefined;
    return key === undefined ? undefined : this.holding(numberEnding(key));
  }

  holding(start: number): HistoryFile | undefined {
    return this.last({ from: start, to: start + 1 });
  }

  /** The first file that overlaps a span of starts. */
  first({ from, to }: TimeSpan): HistoryFile | undefined {
    if (!this.#state.bucketBytes) return undefined;
    return this.holding(from) ?? this.#at(this.#records.first(between(filePrefix, from, to)));
  }

  last({ from, to }: TimeSpan): HistoryFile | undefined {
    const file = this.#state.bucketBytes ? this.#at(this.#records.last(before(filePrefix, to))) : undefined;
    return file && file.to > from ? file : undefined;
  }

  /** `results` is null if the file is missing or damaged. */
  async read({ key, crc }: HistoryFile): Promise<Reply<{ results: PublishedResult[] | null }>> {
    const cached = this.#contents.get(key);
    if (cached) return { ...done, results: cached };
    const reply = await this.#port.bucket.get(key);
    if (!reply.ok) return reply;
    if (!reply.bytes || crc32(reply.bytes) !== crc) return { ...done, results: null };
    const text = new TextDecoder().decode(gunzipSync(reply.bytes));
    const results: PublishedResult[] = JSON.parse(text);
    this.#contents.set(key, results, 2 * text.length);
    return { ...done, results };
  }

  /** Lists the file as a stray before it is written, so that a restart cannot leave it behind. Call `begin` first. */
  async write(results: PublishedResult[]): Promise<Reply<WrittenFile>> {
    const port = this.#port;
    const bytes = gzipSync(new TextEncoder().encode(JSON.stringify(results)));
    const key = `${queryPrefix(incarnationOf(port.name))}${randomId(port)}.json.gz`;
    const made = { oldest: never, newest: -never };
    const [from, to] = [results[0]!.start, results.at(-1)!.start + 1];
    const file = { key, bytes: bytes.length, crc: crc32(bytes), from, to, end: to, made };
    for (const { madeAt, end } of results) {
      made.oldest = Math.min(made.oldest, madeAt);
      made.newest = Math.max(made.newest, madeAt);
      file.end = Math.max(file.end, end);
    }
    const strayKey = this.#listAsStray(key);
    const reply = await port.bucket.put(key, bytes);
    return reply.ok ? { ...done, file, strayKey } : reply;
  }

  /** Notes that the bucket is in use. The state must be stored before the first `write`. */
  begin(): void {
    this.#state.bucketBytes ??= 0;
  }

  replace(old: HistoryFile | undefined, written: WrittenFile[]): void {
    if (old) {
      this.#records.delete(filePrefix + sortable(old.from));
      this.#records.delete(ageKeyOf(old));
      this.#contents.delete(old.key);
      this.#listAsStray(old.key);
    }
    for (const { file, strayKey } of written) {
      this.#records.delete(strayKey);
      this.#records.put(filePrefix + sortable(file.from), file);
      this.#records.put(ageKeyOf(file), null);
    }
    this.#state.bucketBytes! += written.reduce((sum, { file }) => sum + file.bytes, 0) - (old?.bytes ?? 0);
  }

  /** Deletes the strays that are due. It must not run between a `write` and its `replace`. False if it failed. */
  async sweep(): Promise<boolean> {
    const due = this.#records.keys(before(strayPrefix, this.#port.now() + 1), { limit: straysPerSweepMax });
    const { ok } = await this.#port.bucket.delete(due.map((key) => this.#records.get<string>(key)!));
    if (ok) for (const key of due) this.#records.delete(key);
    return ok;
  }

  #listAsStray(key: string): string {
    const strayKey = `${strayPrefix}${sortable(Math.floor(this.#port.now()) + strayMs)}/${fileName(key)}`;
    this.#records.put(strayKey, key);
    return strayKey;
  }

  #at(key: string | undefined): HistoryFile | undefined {
    return key === undefined ? undefined : this.#records.get<HistoryFile>(key);
  }
}
