import type { PublishedResult } from "../../../core/protocol/data/result.ts";
import { sizes } from "../../../core/protocol/limits.ts";
import type { HistoryRange } from "../../../core/protocol/messages/operators.ts";
import { before, between, numberEnding, sortable, under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { fitToHistory, noteShortfall } from "./storage-limit.ts";

const resultPrefix = "result/";
/** An index of results by when they were made. Revisions and backtests make that differ from the order of starts. */
const madePrefix = "made/";
const madeKeyStart = madePrefix.length + sortable(0).length;
const expiredPerSweepMax = 256;

const positionOf = ({ start, version }: PublishedResult) =>
  `${sortable(start)}-${version.toString(16).padStart(8, "0")}`;

/** A query's closed results: the last revision of each window, under each version of the SQL. */
export class History {
  readonly #records: Records;

  constructor(records: Records) {
    this.#records = records;
  }

  /** When the newest result was made. */
  get lastMadeAt(): number | undefined {
    const key = this.#records.last(under(madePrefix));
    return key === undefined ? undefined : numberEnding(key.slice(0, madeKeyStart));
  }

  /** Gives a revision that could not be computed the window's last stored rows, marked incomplete. */
  withEarlierRows(given: PublishedResult): PublishedResult {
    if (!given.unmade) return given;
    const { unmade: _, ...result } = given;
    const earlier = this.#records.get<PublishedResult>(resultPrefix + positionOf(result));
    const json = earlier && JSON.stringify({ ...JSON.parse(earlier.json), complete: false, revision: result.revision });
    return { ...result, json: json ?? result.json };
  }

  /** Repeats, older revisions and empty results change nothing. */
  add(results: PublishedResult[]): void {
    const truncated: PublishedResult[] = [];
    const added = results.filter((result) => {
      if (result.empty) return false;
      const key = resultPrefix + positionOf(result);
      const stored = this.#records.get<PublishedResult>(key);
      if (result.revision <= (stored?.revision ?? 0)) return false;
      const fitted = fitToHistory(result, stored, this.#records.storedBytes);
      if (fitted !== result) truncated.push(result);
      if (fitted) this.#records.put(key, fitted);
      return fitted !== undefined;
    });
    noteShortfall(this.#records, truncated);
    const [first] = added;
    if (!first) return;
    const madeAt = Math.ceil(Math.max(...added.map((result) => result.madeAt)));
    this.#records.put(`${madePrefix}${sortable(madeAt)}/${positionOf(first)}/${first.revision}`, added.map(positionOf));
  }

  page(asked: HistoryRange, madeAfter: number): { results: string[]; next: string | null } {
    const { from, to, after, limit, version, ends } = asked;
    const range = between(resultPrefix, from, to);
    if (after !== null && `${resultPrefix}${after}!` > range.from) range.from = `${resultPrefix}${after}!`;
    const results: string[] = [];
    let characters = 0;
    let last = "";
    for (const key of this.#records.walk(range)) {
      if (version !== undefined && Number.parseInt(key.slice(-8), 16) !== version) continue;
      const result = this.#records.get<PublishedResult>(key)!;
      if (result.madeAt <= madeAfter) continue;
      if (ends && (result.end < ends.from || result.end >= ends.to)) continue;
      characters += result.json.length;
      if (results.length === limit || (results.length > 0 && characters > sizes.messageBytes))
        return { results, next: last };
      results.push(result.json);
      last = positionOf(result);
    }
    return { results, next: null };
  }

  /** Deletes some of the results that were made by `time`. Returns false if there are more to delete. */
  expire(time: number): boolean {
    const keys = this.#records.keys(before(madePrefix, time + 1), { limit: expiredPerSweepMax });
    for (const key of keys) {
      for (const position of this.#records.get<string[]>(key)!) {
        const result = this.#records.get<PublishedResult>(resultPrefix + position);
        if (result && result.madeAt <= time) this.#records.delete(resultPrefix + position);
      }
      this.#records.delete(key);
    }
    return keys.length < expiredPerSweepMax;
  }
}
