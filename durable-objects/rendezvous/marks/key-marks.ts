import { hashOfKeyMark, keyMark, keyReachMs, keysMax } from "../../../core/dedupe/marks.ts";
import type { KeyHashes } from "../../../core/protocol/data/marks.ts";
import { regions } from "../../../core/protocol/regions.ts";
import { earliestMs } from "../../../core/protocol/time.ts";
import { sortable } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";

const prefix = "keys/";
/** A leaf's keys share the checkpoint's row until they are this many. */
const pageLength = 1024;

interface Page {
  leaf: number;
  /** As in `KeyHashes`. */
  until: number;
  /** The marks themselves, or the number of the row that has them. */
  marks: number[] | number;
}

export interface KeyMarksState {
  pages: Page[];
  rows: number;
  /** An earlier release's parcels named no keys, so until this time any may have been used. */
  anyUntil: number;
}

/** The `Idempotency-Key`s that a stream's leaves have lately taken with readings that have no times. */
export class KeyMarks {
  readonly state: KeyMarksState;
  readonly #records: Records;
  /** All the marks, and some that have expired. Only a stream with traffic from several regions builds it. */
  #index: Set<number> | undefined;

  constructor(records: Records, state: KeyMarksState = { pages: [], rows: 0, anyUntil: earliestMs }) {
    this.#records = records;
    this.state = state;
  }

  add(leaf: number, marks: number[], now: number): void {
    if (marks.length === 0) return;
    const { pages } = this.state;
    const page = pages.findLast(
      (each) => each.leaf === leaf && Array.isArray(each.marks) && each.marks.length < pageLength,
    );
    const until = now + keyReachMs;
    if (page) Object.assign(page, { until, marks: (page.marks as number[]).concat(marks) });
    else pages.push({ leaf, until, marks });
    for (const mark of marks) this.#index?.add(mark);
  }

  /** Those of one leaf, or of all. */
  hashes(leaf?: number): KeyHashes {
    const pages = this.state.pages.filter((page) => page.leaf === (leaf ?? page.leaf));
    const until = pages.reduce((latest, page) => Math.max(latest, page.until), this.state.anyUntil);
    if (areTooMany(pages)) return { hashes: [], until, anyUntil: until };
    return {
      hashes: pages.flatMap((page) => this.#read(page).map(hashOfKeyMark)),
      until,
      anyUntil: this.state.anyUntil,
    };
  }

  /** Whether one of these keys may also have come from another region. */
  seenElsewhere(marks: number[]): boolean {
    const { pages } = this.state;
    if (areTooMany(pages)) {
      this.#index = undefined;
      return true;
    }
    if (!this.#index || this.#index.size > 2 * keysMax)
      this.#index = new Set(pages.flatMap((page) => this.#read(page)));
    const index = this.#index;
    return marks.some((mark) =>
      regions.some((region) => {
        const other = keyMark(hashOfKeyMark(mark), region);
        return other !== mark && index.has(other);
      }),
    );
  }

  /** Drops what has expired, and gives full pages rows of their own. A deposed leaf's keys last until it is gone. */
  checkpoint(now: number, isDeposed: (leaf: number) => boolean): void {
    const { state } = this;
    state.pages = state.pages.filter((page) => {
      const kept = page.until >= now || isDeposed(page.leaf);
      if (!kept && typeof page.marks === "number") this.#records.delete(prefix + sortable(page.marks));
      return kept;
    });
    for (const page of state.pages) {
      if (typeof page.marks === "number" || page.marks.length < pageLength) continue;
      this.#records.add(prefix + sortable(++state.rows), page.marks);
      page.marks = state.rows;
    }
  }

  #read({ marks }: Page): number[] {
    return typeof marks === "number" ? this.#records.get<number[]>(prefix + sortable(marks))! : marks;
  }
}

/** A page may be longer than `pageLength` by one parcel's keys, so this is a rough count. */
const areTooMany = (pages: Page[]) =>
  pages.reduce((count, { marks }) => count + (typeof marks === "number" ? pageLength : marks.length), 0) > keysMax;
