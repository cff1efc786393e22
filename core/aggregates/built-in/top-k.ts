import { firstIndex } from "../../lists.ts";
import { limits } from "../../protocol/limits.ts";
import { formatTime } from "../../protocol/time.ts";
import { type Aggregate, type Input, type Json, type Summary, weigh } from "../aggregate.ts";
import { compareTexts } from "../order.ts";

/** Never changed once made, so summaries may share one. */
type Entry = { value: number; timeMs: number; source: string };

class TopK implements Summary {
  static readonly kind = "top";
  static readonly takes = "number";
  static readonly readsSource = true;
  /** Best first. */
  readonly entries: Entry[] = [];
  readonly #size: number;
  weight = 96;

  constructor(size: number) {
    this.#size = size;
  }

  add(input: Input, row: number): void {
    const value = input.numbers[row]! + 0; // -0 becomes 0
    if (this.entries.length === this.#size && value < this.entries[this.#size - 1]!.value) return;
    this.#offer({ value, timeMs: input.times[row]!, source: input.source(row) });
  }

  merge(other: TopK): void {
    for (const entry of other.entries) this.#offer(entry);
  }

  encode(): Json {
    return this.entries.map(({ value, timeMs, source }) => [value, timeMs, source]);
  }

  restore(encoded: Json): void {
    for (const [value, timeMs, source] of encoded as [number, number, string][]) this.#offer({ value, timeMs, source });
  }

  #offer(entry: Entry): void {
    const rank = firstIndex(this.entries, (other) => compareEntries(other, entry) > 0);
    if (rank === this.#size) return;
    this.entries.splice(rank, 0, entry);
    this.weight += weighEntry(entry);
    if (this.entries.length > this.#size) this.weight -= weighEntry(this.entries.pop()!);
  }
}

function compareEntries(left: Entry, right: Entry): number {
  return right.value - left.value || left.timeMs - right.timeMs || compareTexts(left.source, right.source);
}

function weighEntry(entry: Entry): number {
  return 80 + weigh(entry.source);
}

export const topK: Aggregate<TopK> = {
  name: "TOP_K",
  parameter: {
    expected: `a whole number from 1 to ${limits.topKMax}`,
    sizesSummary: true,
    accepts: (size) => Number.isInteger(size) && size >= 1 && size <= limits.topKMax,
  },
  summary: TopK,
  gives: "list",
  result: ({ entries }) =>
    entries.length === 0
      ? null
      : entries.map(({ value, source, timeMs }) => ({ value, source, time: formatTime(timeMs) })),
};
