import type { Cut, LogRange, ScanPlan, Segment } from "../../../core/protocol/data/archive.ts";
import { never } from "../../../core/protocol/time.ts";
import { cellOf, isRetired } from "../../../core/tree/tree.ts";
import { onwards, sortable } from "../../../runtime/storage/keys.ts";
import type { ArchiveStore } from "./archive-store.ts";
import type { ArchiveHost } from "./host.ts";

const stateKey = "leaves";
const rangePrefix = (leaf: number) => `range/${leaf}/`;

interface Progress {
  /** The log is in the index through this sequence. */
  indexed: number;
  /** The end of the last range whose log segment has left the bucket. */
  dropped: number;
  /** When the leaf was first seen to have retired. */
  retiredAt?: number;
}

/** How much of each leaf's log the index has, and which log segments hold it for as long as they exist. */
export class LeafRanges {
  readonly #store: ArchiveStore;
  readonly #host: Pick<ArchiveHost, "applied" | "directory">;
  readonly #leaves: Record<number, Progress>;

  constructor(store: ArchiveStore, host: Pick<ArchiveHost, "applied" | "directory">) {
    this.#store = store;
    this.#host = host;
    this.#leaves = store.get(stateKey) ?? {};
  }

  indexed(leaf: number): number {
    return this.#leaves[leaf]?.indexed ?? 0;
  }

  /** A leaf retires only once all of its log is in the index, and stable. */
  hasRetired(leaf: number): boolean {
    return isRetired(this.#host.directory.tree, leaf);
  }

  /**
   * Keeps a deposed leaf on the books, even with nothing indexed, so that `endsBefore` can tell once it has retired.
   */
  noteFenced(leaf: number): void {
    if (this.#leaves[leaf]) return;
    this.#leaves[leaf] = { indexed: 0, dropped: 0 };
    this.#store.put(stateKey, this.#leaves);
  }

  /** Whether a cut goes past a leaf's fence. Those readings count at other leaves, under other sequences. */
  endsBefore(cut: Cut): boolean {
    const { applied, directory } = this.#host;
    return Object.entries(cut).some(([id, through]) => {
      const leaf = Number(id);
      if (cellOf(directory.tree, leaf)?.deposed) return through > (applied[leaf] ?? 0);
      return this.hasRetired(leaf) && through > (this.#leaves[leaf]?.indexed ?? never);
    });
  }

  admits(range: LogRange): boolean {
    return range.through > range.after && this.#follows(range) && this.#isApplied(range);
  }

  #follows({ leaf, after }: LogRange): boolean {
    return after === this.indexed(leaf);
  }

  /** A rebuild takes the ledger as its cut, and would count twice what a file held beyond that. */
  #isApplied({ leaf, through }: LogRange): boolean {
    return through <= (this.#host.applied[leaf] ?? 0);
  }

  add({ leaf, after, through }: LogRange, segment: Segment | null): void {
    this.#leaves[leaf] = { dropped: 0, ...this.#leaves[leaf], indexed: through };
    this.#store.put(stateKey, this.#leaves);
    if (segment) this.#store.put(rangePrefix(leaf) + sortable(through), { after, segment });
  }

  /** The part of a cut that is in no segment yet, and the cut that those ranges and all segments make together. */
  beyond(asked: Cut): Pick<ScanPlan, "logs" | "cut"> {
    const cut = { ...asked };
    for (const [leaf, { indexed }] of this.#entries()) cut[leaf] = Math.max(cut[leaf] ?? 0, indexed);
    const logs = Object.entries(asked)
      .map(([leaf, through]) => ({ leaf: Number(leaf), after: this.indexed(Number(leaf)), through }))
      .filter(({ leaf, after, through }) => after < through && !this.hasRetired(leaf));
    return { logs, cut };
  }

  /** The log segments of a range that has been indexed. Null if any is gone. */
  locate({ leaf, after, through }: LogRange): Segment[] | null {
    const progress = this.#leaves[leaf];
    if (!progress || after < progress.dropped) return null;
    const segments: Segment[] = [];
    for (const row of this.#store.walk(onwards(rangePrefix(leaf), after + 1))) {
      const range = this.#store.get<{ after: number; segment: Segment }>(row)!;
      if (range.after >= through) break;
      segments.push(range.segment);
    }
    return segments;
  }

  /** Call when these ranges' log segments leave the bucket. */
  drop(ranges: readonly LogRange[]): void {
    for (const { leaf, through } of ranges) {
      this.#store.delete(rangePrefix(leaf) + sortable(through));
      const progress = this.#leaves[leaf];
      if (progress) progress.dropped = Math.max(progress.dropped, through);
    }
    if (ranges.length > 0) this.#store.put(stateKey, this.#leaves);
  }

  /** Forgets the leaves that retired so long ago that no valid plan names their logs. */
  forgetRetired(now: number, graceMs: number): void {
    const retired = this.#entries().filter(([leaf]) => this.hasRetired(leaf));
    for (const [leaf, progress] of retired) {
      progress.retiredAt ??= now;
      if (now >= progress.retiredAt + graceMs) delete this.#leaves[leaf];
    }
    if (retired.length > 0) this.#store.put(stateKey, this.#leaves);
  }

  #entries(): [leaf: number, progress: Progress][] {
    return Object.entries(this.#leaves).map(([leaf, progress]) => [Number(leaf), progress]);
  }
}
