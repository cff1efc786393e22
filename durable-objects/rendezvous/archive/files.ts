import { dropRepeats, rewrite } from "../../../cluster/archive/rewrite.ts";
import { failureOf } from "../../../cluster/errors.ts";
import type { LogRange, Segment, Selection } from "../../../core/protocol/data/archive.ts";
import { unreachable } from "../../../core/protocol/messages/reply.ts";
import type { DroppedRepeats, Rewritten } from "../../../core/protocol/messages/scanner.ts";
import type { Port } from "../../../runtime/port.ts";
import { sortable, under } from "../../../runtime/storage/keys.ts";
import type { ArchiveStore } from "./archive-store.ts";
import { readingsPerFile } from "./compaction-choice.ts";
import { CompactionQueue } from "./compaction-queue.ts";
import { FileIndex, rowOf } from "./file-index.ts";
import type { ArchiveHost } from "./host.ts";
import type { IndexedFile } from "./indexed-file.ts";
import { LeafRanges } from "./leaf-ranges.ts";
import { Sweep } from "./sweep.ts";
import { Trash } from "./trash.ts";

const suspectPrefix = "suspect/";

/** All the books that are kept of a stream's files. Every file enters and leaves them here. */
export class Files {
  readonly index: FileIndex;
  readonly ranges: LeafRanges;
  readonly queue: CompactionQueue;
  readonly trash: Trash;
  readonly sweep: Sweep;
  readonly #port: Port;
  readonly #store: ArchiveStore;
  readonly #host: ArchiveHost;
  /** Caches the row of `firstSuspect`, or that there is none. */
  #suspectRow: string[] | undefined;

  constructor(port: Port, store: ArchiveStore, host: ArchiveHost) {
    this.#port = port;
    this.#store = store;
    this.#host = host;
    this.index = new FileIndex(store);
    this.ranges = new LeafRanges(store, host);
    this.queue = new CompactionQueue(store, this.index, port.tunables);
    this.trash = new Trash(port, store, this.ranges);
    this.sweep = new Sweep(port, store, this.ranges);
  }

  /** Indexes a range of a leaf's log, or does nothing if it cannot be taken. */
  addRange(range: LogRange, segment: Segment | null): void {
    if (!this.ranges.admits(range) || (segment && this.sweep.refuses(segment.key))) return;
    this.ranges.add(range, segment);
    const { suspected } = this.#host.marks;
    const suspect = (["keys", "times"] as const).find((each) => range.after < (suspected[each][range.leaf] ?? 0));
    if (segment) this.#change([], [{ segment, rawBytes: segment.rawBytes ?? segment.bytes, range, suspect }]);
  }

  /** The oldest file that may repeat a reading. */
  get firstSuspect(): IndexedFile | undefined {
    this.#suspectRow ??= this.#store.keys(under(suspectPrefix), 1).map((key) => this.#store.get<string>(key)!);
    return this.#suspectRow.map((row) => this.index.at(row))[0];
  }

  get hasSuspect(): boolean {
    return this.#suspectRow ? this.#suspectRow.length > 0 : this.firstSuspect !== undefined;
  }

  clearSuspicion(file: IndexedFile): void {
    this.#store.delete(suspectPrefix + sortable(file.serial));
    this.index.update({ ...file, suspect: undefined });
    this.#suspectRow = undefined;
  }

  /** Has a scanner write the files' readings anew, but for those that `without` picks. Throws a `Failure`. */
  async rewrite(files: readonly IndexedFile[], without?: Selection): Promise<Rewritten> {
    const segments = files.map(({ segment }) => segment);
    const fileReadings = readingsPerFile(files, this.#port.tunables);
    return this.#order(() => rewrite(this.#port, this.#host.directory, segments, without, fileReadings));
  }

  /** As `rewrite`, but for the readings that `others` hold too. */
  dropRepeats(file: IndexedFile, others: Segment[]): Promise<DroppedRepeats> {
    const request = { subject: file.segment, others, fileReadings: readingsPerFile([file], this.#port.tunables) };
    return this.#order(() => dropRepeats(this.#port, this.#host.directory, request));
  }

  async #order<Answer>(write: () => Promise<Answer>): Promise<Answer> {
    if (!(await this.#sweepIsOwed())) throw failureOf(unreachable);
    // Its last attempt may have begun long after the first.
    return write().finally(() => this.sweep.expectWrites());
  }

  /** A successor must know to sweep up after an order whose outcome it never hears of. */
  #sweepIsOwed(): Promise<boolean> {
    this.sweep.expectWrites();
    return this.#store.whenStable();
  }

  /** Puts new files in the place of old ones, in one commit. Throws a `Failure`, and changes nothing, if it is too late. */
  replace(old: readonly IndexedFile[], segments: readonly Segment[]): void {
    if (segments.some(({ key }) => this.sweep.refuses(key))) throw failureOf(unreachable);
    const sum = (of: (file: IndexedFile) => number) => old.reduce((total, file) => total + of(file), 0);
    const bytesPerReading =
      sum(({ rawBytes }) => rawBytes) /
      Math.max(
        1,
        sum(({ segment }) => segment.readings),
      );
    const suspect = (["keys", "times"] as const).find((each) => old.some((file) => file.suspect === each));
    this.#change(
      old,
      segments.map((segment) => ({ segment, rawBytes: Math.round(segment.readings * bytesPerReading), suspect })),
    );
  }

  #change(removed: readonly IndexedFile[], added: Omit<IndexedFile, "serial" | "indexedAt">[]): void {
    for (const file of removed) {
      this.queue.remove(file);
      this.trash.add(file);
      if (file.suspect) this.#store.delete(suspectPrefix + sortable(file.serial));
    }
    for (const { segment } of added) this.sweep.spare(segment.key);
    const [first, indexedAt] = [this.index.serial + 1, this.#port.now()];
    const entries = added.map((file, offset) => this.queue.add({ ...file, serial: first + offset, indexedAt }));
    this.index.change(removed, entries);
    for (const { suspect, serial, segment } of entries)
      if (suspect) this.#store.put(suspectPrefix + sortable(serial), rowOf(segment));
    this.#suspectRow = undefined;
  }
}
