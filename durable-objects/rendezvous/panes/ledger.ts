import type { Unsure } from "../../../core/protocol/data/archive.ts";
import type { ManifestEntry } from "../../../core/protocol/data/parcel.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { never } from "../../../core/protocol/time.ts";
import type { TreeCell } from "../../../core/tree/tree.ts";
import { isAway } from "../../../core/tree/tree.ts";

interface LedgerEntry {
  /** The last sequence applied. */
  through: number;
  reportedThrough: number;
  quiet: boolean;
  /** When the leaf's last parcel arrived, by the rendezvous's clock. */
  heardAt: number;
  /** The leaf has not reported since this rendezvous took over, and may have sent the predecessor more. */
  unheard?: true;
  unsure?: Unsure | undefined;
}

export type LedgerState = [leaf: number, entry: LedgerEntry][];

/** How far in time the busy leaves have reported. A leaf that is silent past its grace period is missing. */
interface LeafProgress {
  /** The earliest `reportedThrough` of the leaves that are still waited for. */
  awaited: number;
  /** When the first of those leaves will count as missing. */
  graceEndsAt: number;
  /** The earliest time that a missing leaf has reported through. Windows that close after it are incomplete. */
  missing: number;
  /**
   * Windows that start after this are complete all the same: every sender that can be reached has left the deposed
   * leaf.
   */
  missingThrough: number;
}

/** For each leaf, how much of its log has been applied. This is where a resent parcel is found to be a duplicate. */
export class Ledger {
  readonly #entries: Map<number, LedgerEntry>;

  constructor(state: LedgerState) {
    this.#entries = new Map(state);
  }

  get state(): LedgerState {
    return [...this.#entries];
  }

  through(leaf: number): number {
    return this.#entries.get(leaf)?.through ?? 0;
  }

  /** The caller must then refuse these leaves' parcels: with no entry, an old first parcel would be admitted. */
  dropRetired(retired: (leaf: number) => boolean): void {
    for (const leaf of this.#entries.keys()) if (retired(leaf)) this.#entries.delete(leaf);
  }

  /** Whether each range starts where its leaf's last one ended. A merged parcel may hold one leaf's range twice. */
  admits(manifest: ManifestEntry[]): boolean {
    const running = new Map<number, number>();
    return manifest.every(({ leaf, after, through }) => {
      const follows = after === (running.get(leaf) ?? this.through(leaf));
      running.set(leaf, through);
      return follows;
    });
  }

  apply(manifest: ManifestEntry[], now: number): void {
    for (const { leaf, through, reportedThrough, quiet, unsure } of manifest) {
      this.#entries.set(leaf, { through, reportedThrough, quiet, heardAt: now, unsure });
    }
  }

  get appliedSequences(): Record<number, number> {
    return Object.fromEntries(Array.from(this.#entries, ([leaf, { through }]) => [leaf, through]));
  }

  /** By leaf, the unsure readings that it last reported. */
  get unsure(): Record<number, Unsure> {
    return Object.fromEntries([...this.#entries].flatMap(([leaf, { unsure }]) => (unsure ? [[leaf, unsure]] : [])));
  }

  /** For a deposed leaf that has passed on all that it held past its fence. Nothing more is to come from it. */
  close(leaf: number): void {
    const entry = this.#entries.get(leaf);
    if (entry)
      this.#entries.set(leaf, {
        through: entry.through,
        reportedThrough: entry.reportedThrough,
        heardAt: entry.heardAt,
        quiet: true,
      });
  }

  /** After a takeover: waits for every leaf as if it were busy and its last parcel had arrived at `heardAt`. */
  awaitAll(leaves: TreeCell[], heardAt: number): void {
    for (const { id } of leaves) {
      const entry = this.#entries.get(id) ?? { through: 0, reportedThrough: 0 };
      this.#entries.set(id, { ...entry, quiet: false, heardAt, unheard: true });
    }
  }

  /** The leaves that have not reported since a failover, either their own or the rendezvous's. */
  unreportedLeaves(leaves: TreeCell[]): number[] {
    return leaves.filter((leaf) => this.#entries.get(leaf.id)?.unheard || isAway(leaf)).map(({ id }) => id);
  }

  /** A leaf that is `away` is known to be missing, and is not waited for. */
  leafProgress(now: number, graceMs: number, away: TreeCell[]): LeafProgress {
    const progress = { awaited: never, graceEndsAt: never, missing: never, missingThrough: -never };

    for (const { id, deposed: failover } of away) {
      const entry = this.#entries.get(id);
      const reported = entry && !entry.quiet ? entry.reportedThrough : never;
      progress.missing = Math.min(progress.missing, failover!.time, reported);
      progress.missingThrough = Math.max(progress.missingThrough, failover!.time + limits.futureMsMax);
    }
    for (const [leaf, { quiet, heardAt, reportedThrough }] of this.#entries) {
      if (quiet || away.some(({ id }) => id === leaf)) continue;
      if (now >= heardAt + graceMs) {
        progress.missing = Math.min(progress.missing, reportedThrough);
        progress.missingThrough = never;
      } else {
        progress.awaited = Math.min(progress.awaited, reportedThrough);
        progress.graceEndsAt = Math.min(progress.graceEndsAt, heardAt + graceMs);
      }
    }
    return progress;
  }
}
