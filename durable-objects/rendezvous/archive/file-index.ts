import { fileName } from "../../../core/archive/keys.ts";
import type { TimeSpan } from "../../../core/archive/spans.ts";
import type { ArchiveTotals, Segment } from "../../../core/protocol/data/archive.ts";
import { never } from "../../../core/protocol/time.ts";
import { between, numberEnding, sortable, under } from "../../../runtime/storage/keys.ts";
import type { ArchiveStore } from "./archive-store.ts";
import { type IndexedFile, widthOf } from "./indexed-file.ts";

/*
 * A file's row is `file/LEVEL/FROM/TO/NAME`. Files of level n span at most 4^n ms, so those that overlap a time start
 * at most that long before it. A look-up reads one short range for each level, however wide other files are.
 */
const stateKey = "files";
const levelPrefix = (level: number) => `file/${String(level).padStart(2, "0")}/`;

export const levelWidthMs = (level: number) => 4 ** level;

export function levelOf(segment: Segment): number {
  let level = 0;
  while (levelWidthMs(level) < widthOf(segment)) level++;
  return level;
}

export function rowOf(segment: Segment): string {
  const { span, key } = segment;
  return `${levelPrefix(levelOf(segment))}${sortable(span.from)}/${sortable(span.to)}/${fileName(key)}`;
}

function spanOfRow(row: string): TimeSpan {
  const [, , from, to] = row.split("/");
  return { from: numberEnding(from!), to: numberEnding(to!) };
}

interface State extends ArchiveTotals {
  /** The last file's. */
  serial: number;
  /** How many files each level has. Empty levels are left out. */
  levels: Record<number, number>;
}

/** The files that hold a stream's readings, by time. Only their totals are kept in memory. */
export class FileIndex {
  readonly #store: ArchiveStore;
  readonly #state: State;
  #oldest: number | undefined;

  constructor(store: ArchiveStore) {
    this.#store = store;
    this.#state = store.get<State>(stateKey) ?? {
      serial: 0,
      levels: {},
      readings: 0,
      bytes: 0,
      files: 0,
      uncompacted: 0,
    };
  }

  get totals(): ArchiveTotals {
    const { readings, bytes, files, uncompacted } = this.#state;
    return { readings, bytes, files, uncompacted };
  }

  get serial(): number {
    return this.#state.serial;
  }

  /** The levels that have files, narrowest first. */
  get levels(): number[] {
    return Object.keys(this.#state.levels).map(Number);
  }

  /** Where the earliest file starts. Infinite if there is none. */
  get oldest(): number {
    this.#oldest ??= Math.min(
      never,
      ...this.levels.map((level) => spanOfRow(this.#store.keys(under(levelPrefix(level)), 1)[0]!).from),
    );
    return this.#oldest;
  }

  at(row: string): IndexedFile {
    return this.#store.get<IndexedFile>(row)!;
  }

  /** Removes and adds files in one commit. The added ones must have the next serials. */
  change(removed: readonly IndexedFile[], added: readonly IndexedFile[]): void {
    for (const { segment } of removed) {
      this.#store.delete(rowOf(segment));
      this.#count(segment, -1);
    }
    for (const file of added) {
      this.update(file);
      this.#count(file.segment, 1);
      this.#state.serial = file.serial;
    }
    this.#oldest = undefined;
    this.#store.put(stateKey, this.#state);
  }

  /** Stores new notes about a file that is listed. */
  update(file: IndexedFile): void {
    this.#store.put(rowOf(file.segment), file);
  }

  /** The files of one level that overlap a span, in the order of their starts. `after` is a row to continue from. */
  *atLevel(level: number, span: TimeSpan, { reverse = false, after = "" } = {}): Generator<IndexedFile> {
    const { from, to } = between(levelPrefix(level), span.from - levelWidthMs(level), span.to);
    if (after >= to) return;
    for (const row of this.#store.walk({ from: after < from ? from : `${after}!`, to }, reverse))
      if (spanOfRow(row).to > span.from) yield this.at(row);
  }

  /** The files that overlap a span, in the order of their rows. None may be removed while this is being read. */
  *overlapping(span: TimeSpan, after = ""): Generator<IndexedFile> {
    for (const level of this.levels) yield* this.atLevel(level, span, { after });
  }

  #count(segment: Segment, sign: 1 | -1): void {
    const state = this.#state;
    const level = levelOf(segment);
    state.levels[level] = (state.levels[level] ?? 0) + sign;
    if (state.levels[level] === 0) delete state.levels[level];
    state.files += sign;
    state.readings += sign * segment.readings;
    state.bytes += sign * segment.bytes;
    if (segment.form === "log") state.uncompacted += sign;
  }
}
