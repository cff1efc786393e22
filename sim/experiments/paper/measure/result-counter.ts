import type { Result } from "../../../../core/protocol/schemas/replies.ts";
import { sum } from "../../support/statistics.ts";
import { type Burst, type Feed, windowMs } from "../feed.ts";

export const sqlFor = (stream: string) =>
  `SELECT source, COUNT(*) AS n FROM ${stream} GROUP BY source WINDOW ${windowMs / 60_000}m`;

export interface Miscount {
  /** Readings that were produced but are in no result. */
  missing: number;
  /** Readings that count more than once. */
  repeated: number;
}

/** Counts the results that reach one gateway, and reports each burst when a result first includes it. */
export class ResultCounter {
  readonly #sources: Map<unknown, { feed: Feed; counted: number; bursts: number; byWindow: Map<number, number> }>;
  readonly #onCounted: (burst: Burst) => void;

  constructor(feeds: readonly Feed[], onCounted: (burst: Burst) => void) {
    this.#sources = new Map(
      feeds.map((feed) => [feed.source.name, { feed, counted: 0, bursts: 0, byWindow: new Map() }]),
    );
    this.#onCounted = onCounted;
  }

  /** Compares window by window, so that a repeat in one window does not hide a loss in another. */
  get miscounted(): Miscount {
    const miscount = { missing: 0, repeated: 0 };
    for (const { feed, byWindow } of this.#sources.values()) {
      miscount.missing += feed.made - sum([...feed.sent.values()]);
      for (const start of new Set([...feed.sent.keys(), ...byWindow.keys()])) {
        const excess = (byWindow.get(start) ?? 0) - (feed.sent.get(start) ?? 0);
        miscount[excess < 0 ? "missing" : "repeated"] += Math.abs(excess);
      }
    }
    return miscount;
  }

  add(result: Result): void {
    const start = Date.parse(result.start);
    for (const row of result.rows) {
      const source = this.#sources.get(row.source)!;
      const { bursts } = source.feed;
      source.counted += Number(row.n) - (source.byWindow.get(start) ?? 0);
      source.byWindow.set(start, Number(row.n));
      while (source.bursts < bursts.length && bursts[source.bursts]!.through <= source.counted)
        this.#onCounted(bursts[source.bursts++]!);
    }
  }
}
