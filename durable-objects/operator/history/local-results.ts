import type { TimeSpan } from "../../../core/archive/spans.ts";
import type { PublishedResult } from "../../../core/protocol/data/result.ts";
import { before, between, numberEnding, sortable, under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { parsePosition, positionOf } from "./stored-result.ts";

const resultPrefix = "result/";
/** An index of results by when they were made. Revisions and backfills make that differ from the order of starts. */
const madePrefix = "made/";
const madeKeyStart = madePrefix.length + sortable(0).length;
const keysPerSweepMax = 256;
const keysPerRead = 64;
/** About what a row takes beside its result's JSON. */
const rowOverheadBytes = 200;

export const bytesOf = ({ json }: PublishedResult) => json.length + rowOverheadBytes;

export interface LocalResultsState {
  /** About what the results in the operator's own store take. */
  localBytes: number;
  /** Results from this position on may be missing from the index, which is kept only under a `retention`. */
  unindexed: string | null;
}

/** The part of a history that is in the operator's own store. */
export class LocalResults {
  readonly #records: Records;
  readonly #state: LocalResultsState;

  constructor(records: Records, state: LocalResultsState) {
    this.#records = records;
    this.#state = state;
  }

  /** From the first start to the last. */
  get starts(): TimeSpan | null {
    const [first, last] = [this.#records.first(under(resultPrefix)), this.#records.last(under(resultPrefix))];
    const startIn = (key: string) => parsePosition(key.slice(resultPrefix.length)).start;
    return first === undefined ? null : { from: startIn(first), to: startIn(last!) + 1 };
  }

  /** When the newest result in the index was made. */
  get lastMadeAt(): number | undefined {
    const key = this.#records.last(under(madePrefix));
    return key === undefined ? undefined : numberEnding(key.slice(0, madeKeyStart));
  }

  get(window: Pick<PublishedResult, "start" | "version">): PublishedResult | undefined {
    return this.#records.get<PublishedResult>(resultPrefix + positionOf(window));
  }

  /** The results that start in a span, in order of position. */
  *within({ from, to }: TimeSpan, direction: 1 | -1): Generator<PublishedResult> {
    const range = between(resultPrefix, from, to);
    for (;;) {
      const keys = this.#records.keys(range, { limit: keysPerRead, reverse: direction === -1 });
      for (const key of keys) yield this.#records.get<PublishedResult>(key)!;
      if (keys.length < keysPerRead) return;
      if (direction === 1) range.from = `${keys.at(-1)}!`;
      else range.to = keys.at(-1)!;
    }
  }

  /** `replaced` is what was stored at its position. Follow it with `index` or `skipIndex`. */
  put(result: PublishedResult, replaced: PublishedResult | undefined): void {
    this.#records.put(resultPrefix + positionOf(result), result);
    this.#state.localBytes += bytesOf(result) - (replaced ? bytesOf(replaced) : 0);
  }

  delete(result: PublishedResult): void {
    this.#records.delete(resultPrefix + positionOf(result));
    this.#state.localBytes = Math.max(0, this.#state.localBytes - bytesOf(result));
  }

  index(results: PublishedResult[]): void {
    const [first] = results;
    if (!first) return;
    const madeAt = sortable(Math.ceil(Math.max(...results.map((result) => result.madeAt))));
    this.#records.put(`${madePrefix}${madeAt}/${positionOf(first)}/${first.revision}`, results.map(positionOf));
  }

  skipIndex(): void {
    this.#state.unindexed = "";
  }

  /** For when many results have moved away. `expire` builds the index again, for those that are left. */
  dropIndex(): void {
    this.#records.deleteRange(under(madePrefix));
    this.skipIndex();
  }

  /** Deletes some of the results that were made by `time`, and gives their spans of starts. */
  expire(time: number): { expired: TimeSpan[]; finished: boolean } {
    const expired: TimeSpan[] = [];
    this.#indexSome();
    const keys = this.#records.keys(before(madePrefix, time + 1), { limit: keysPerSweepMax });
    for (const key of keys) {
      for (const position of this.#records.get<string[]>(key)!) {
        const result = this.#records.get<PublishedResult>(resultPrefix + position);
        if (!result || result.madeAt > time) continue;
        this.delete(result);
        expired.push({ from: result.start, to: result.start + 1 });
      }
      this.#records.delete(key);
    }
    return { expired, finished: keys.length < keysPerSweepMax && this.#state.unindexed === null };
  }

  #indexSome(): void {
    const { unindexed } = this.#state;
    if (unindexed === null) return;
    const range = { ...under(resultPrefix), from: resultPrefix + unindexed };
    const keys = this.#records.keys(range, { limit: keysPerRead });
    for (const key of keys) this.index([this.#records.get<PublishedResult>(key)!]);
    this.#state.unindexed = keys.length < keysPerRead ? null : `${keys.at(-1)!.slice(resultPrefix.length)}!`;
  }
}
