import type { TimeSpan } from "../core/archive/spans.ts";
import { before, numberEnding, onwards, sortable } from "../runtime/storage/keys.ts";
import type { Records } from "../runtime/storage/records.ts";

/** `count` windows, which start `stepMs` apart from `first` on, and have the same value. */
interface Run {
  first: number;
  count: number;
  stepMs: number;
  value: number;
}

/** A lone window is stored as its value. */
type StoredRun = number | [value: number, count: number, stepMs: number];

const lastOf = ({ first, count, stepMs }: Run) => first + (count - 1) * stepMs;

/** How many of a run's windows start before `time`. */
const countBefore = ({ first, count, stepMs }: Run, time: number) =>
  Math.max(0, Math.min(count, Math.ceil((time - first) / stepMs)));

/**
 * A number for each window, by its start, stored as runs that do not overlap. Most windows are never revised, so the
 * years of a steady query take a few rows.
 */
export class RevisionRuns {
  readonly #records: Records;
  readonly #prefix: string;

  constructor(records: Records, prefix: string) {
    this.#records = records;
    this.#prefix = prefix;
  }

  get(start: number): number | undefined {
    const run = this.#lastBefore(start + 1);
    return run && start <= lastOf(run) && (start - run.first) % run.stepMs === 0 ? run.value : undefined;
  }

  set(start: number, value: number): void {
    let previous = this.#lastBefore(start + 1);
    if (previous && start <= lastOf(previous)) {
      this.#remove(previous, { from: start, to: start + 1 });
      previous = this.#lastBefore(start);
    }
    if (previous?.value === value && (previous.count === 1 || start === lastOf(previous) + previous.stepMs)) {
      this.#put({ ...previous, count: previous.count + 1, stepMs: start - lastOf(previous) });
      return;
    }
    const next = this.#read(this.#records.first(onwards(this.#prefix, start)));
    const joins = next?.value === value && (next.count === 1 || start === next.first - next.stepMs);
    if (joins) this.#records.delete(this.#prefix + sortable(next.first));
    this.#put({ first: start, count: joins ? next.count + 1 : 1, stepMs: joins ? next.first - start : 1, value });
  }

  /** The last start in `span` that is wanted and has a positive value. */
  lastPositive({ from, to }: TimeSpan, isWanted: (start: number) => boolean): number | undefined {
    for (let run = this.#lastBefore(to); run && lastOf(run) >= from; run = this.#lastBefore(run.first)) {
      for (let index = countBefore(run, to) - 1; run.value > 0 && index >= countBefore(run, from); index--) {
        const start = run.first + index * run.stepMs;
        if (isWanted(start)) return start;
      }
    }
    return undefined;
  }

  /** Returns true if any window started before `time`. */
  dropBefore(time: number): boolean {
    const run = this.#lastBefore(time);
    if (!run) return false;
    this.#remove(run, { from: run.first, to: time });
    this.#records.deleteRange(before(this.#prefix, time));
    return true;
  }

  /** Replaces a run by its parts before and after `span`. */
  #remove(run: Run, { from, to }: TimeSpan): void {
    const [kept, passed] = [countBefore(run, from), countBefore(run, to)];
    if (kept > 0) this.#put({ ...run, count: kept });
    else this.#records.delete(this.#prefix + sortable(run.first));
    if (passed < run.count) this.#put({ ...run, first: run.first + passed * run.stepMs, count: run.count - passed });
  }

  #lastBefore(time: number): Run | undefined {
    return this.#read(this.#records.last(before(this.#prefix, time)));
  }

  #read(key: string | undefined): Run | undefined {
    if (key === undefined) return undefined;
    const stored = this.#records.get<StoredRun>(key)!;
    const [value, count, stepMs] = typeof stored === "number" ? [stored, 1, 1] : stored;
    return { first: numberEnding(key), count, stepMs, value };
  }

  #put({ first, count, stepMs, value }: Run): void {
    this.#records.put(
      this.#prefix + sortable(first),
      (count === 1 ? value : [value, count, stepMs]) satisfies StoredRun,
    );
  }
}
