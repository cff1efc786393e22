import type { ManifestEntry } from "../../../core/protocol/data/parcel.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { never } from "../../../core/protocol/time.ts";
import type { TreeCell } from "../../../core/tree/tree.ts";

interface LedgerEntry {
  /** The last sequence applied. */
  through: number;
  reportedThrough: number;
  quiet: boolean;
  /** By the rendezvous's clock. */
  heardAt: number;
  foldsVersion: number;
  /** This rendezvous has taken over since, and the leaf may have sent its predecessor more. */
  unheard?: true;
}

export type LedgerState = [leaf: number, entry: LedgerEntry][];

/** How far the busy leaves have reported. */
export interface LeafProgress {
  /** The least among those still worth waiting for. */
  awaited: number;
  /** When the first of those will have been silent too long. */
  graceEndsAt: number;
  /** The least among those that have been silent too long: windows that close after it are incomplete. */
  missing: number;
  /** But for those that start after this, since a deposed leaf takes no more. */
  missingThrough: number;
}

/** For each leaf, how much of its log has been applied. It is what makes a resent parcel harmless. */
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

  /** The caller must refuse their parcels from then on, since an old first one would fit an empty account. */
  dropRetired(retired: (leaf: number) => boolean): void {
    for (const leaf of this.#entries.keys()) if (retired(leaf)) this.#entries.delete(leaf);
  }

  /** Entries are checked against a running ledger, since a merged parcel may hold one leaf's range twice. */
  admits(manifest: ManifestEntry[]): boolean {
    const running = new Map<number, number>();
    return manifest.every(({ leaf, after, through }) => {
      const follows = after === (running.get(leaf) ?? this.through(leaf));
      running.set(leaf, through);
      return follows;
    });
  }

  apply(manifest: ManifestEntry[], now: number): void {
    for (const { leaf, through, reportedThrough, quiet, foldsVersion } of manifest) {
      this.#entries.set(leaf, { through, reportedThrough, quiet, heardAt: now, foldsVersion });
    }
  }

  get appliedSequences(): Record<number, number> {
    return Object.fromEntries(Array.from(this.#entries, ([leaf, { through }]) => [leaf, through]));
  }

  /** After a takeover, every leaf is awaited as if it had been busy and last heard at `heardAt`. */
  awaitAll(leaves: TreeCell[], heardAt: number): void {
    for (const { id } of leaves) {
      const entry = this.#entries.get(id) ?? { through: 0, reportedThrough: 0, foldsVersion: 0 };
      this.#entries.set(id, { ...entry, quiet: false, heardAt, unheard: true });
    }
  }

  /** Those of the leaves that have not reported since a takeover, their own or the rendezvous's. */
  unreportedLeaves(leaves: TreeCell[]): number[] {
    return leaves.filter((leaf) => this.#entries.get(leaf.id)?.unheard || this.#isAway(leaf)).map(({ id }) => id);
  }

  /** A deposed leaf is known to be missing, and is not waited for. */
  leafProgress(now: number, graceMs: number, deposed: TreeCell[]): LeafProgress {
    const progress = { awaited: never, graceEndsAt: never, missing: never, missingThrough: -never };
    const away = deposed.filter((leaf) => this.#isAway(leaf));
    for (const { id, deposed: failover } of away) {
      const entry = this.#entries.get(id);
      progress.missing = Math.min(
        progress.missing,
        failover!.time,
        entry && !entry.quiet ? entry.reportedThrough : never,
      );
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

  #isAway({ id, deposed }: TreeCell): boolean {
    return deposed !== undefined && (this.#entries.get(id)?.foldsVersion ?? 0) < deposed.version;
  }
}
