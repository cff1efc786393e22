/** A reading that waits to be sent. */
export interface Queued {
  line: string;
  /** How many equal readings came before this one in its series. */
  earlier: number;
  /** How many readings ago the previous equal one was written. */
  distance: number;
}

interface Series {
  count: number;
  /** The position of the series' last reading among all that were written, from 1. `lastAt` is when it was written. */
  last: number;
  lastAt: number;
}

/**
 * Numbers a writer's equal readings, as the server does inside one request, so that it does not matter where the writer
 * cuts its batches. A series lasts while one of its readings waits or is on its way, and until `delayMs` after the last
 * was written. An equal reading after that is the same one sent again, which the server counts as a duplicate.
 */
export class RepeatCounter {
  readonly #delayMs: number;
  readonly #seriesMax: number;
  /** Keyed by content, least recently written first. */
  readonly #series = new Map<string, Series>();
  #written = 0;
  #settled = 0;
  #endedThrough = 0;

  /** `seriesMax` must be at least the number of readings that can be queued. */
  constructor(delayMs: number, seriesMax: number) {
    this.#delayMs = delayMs;
    this.#seriesMax = seriesMax;
  }

  number(line: string): Queued {
    const content = contentOf(line);
    const now = Date.now();
    const series = this.#series.get(content);
    const earlier = series && this.#lasts(series, now) ? series.count : 0;
    this.#series.delete(content);
    this.#series.set(content, { count: earlier + 1, last: ++this.#written, lastAt: now });
    return { line, earlier, distance: this.#written - (series?.last ?? 0) };
  }

  /** Records that the first `count` readings have been answered or dropped. With `ends`, their series end now. */
  settle(count: number, { ends }: { ends: boolean }): void {
    this.#settled = count;
    if (ends) this.#endedThrough = count;
    const now = Date.now();
    for (const [content, series] of this.#series) {
      if (this.#lasts(series, now) && this.#series.size <= this.#seriesMax) break;
      this.#series.delete(content);
    }
  }

  /** For readings that got no answer. They may have counted, so one that is written again must not get a new number. */
  forget(lines: string[]): void {
    for (const line of lines) this.#series.delete(contentOf(line));
  }

  #lasts({ last, lastAt }: Series, now: number): boolean {
    return last > this.#settled || (last > this.#endedThrough && now <= lastAt + this.#delayMs);
  }
}

/** NDJSON. If a reading goes on with a series that began in another request, a first line gives the server its number. */
export function batchBody(batch: Queued[]): string {
  const repeats = batch.flatMap(({ earlier, distance }, index) =>
    earlier > 0 && distance > index ? ` ${index}:${earlier}` : [],
  );
  const lines = batch.map(({ line }) => line).join("\n");
  return repeats.length > 0 ? `#bridgenet-repeats${repeats.join("")}\n${lines}` : lines;
}

/** A key that is equal for readings that differ only in the order of their keys, or in nulls. */
function contentOf(line: string): string {
  const spell = (value: unknown): string => {
    if (typeof value !== "object") return JSON.stringify(value);
    const fields = value as Record<string, unknown>;
    const names = Object.keys(fields).filter((name) => fields[name] !== null);
    return `{${names.sort().map((name) => `${JSON.stringify(name)}:${spell(fields[name])}`)}}`;
  };
  return spell(JSON.parse(line));
}
