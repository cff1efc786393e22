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

export type LedgerState = [leaf: number, account: LedgerEntry][];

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
  readonly #accounts: Map<number, LedgerEntry>;

  constructor(state: LedgerState) {
    this.#accounts = new Map(state);
  }

  get state(): LedgerState {
    return [...this.#accounts];
  }

  through(leaf: number): number {
    return this.#accounts.get(leaf)?.through ?? 0;
  }

  /** The caller must refuse their parcels from then on, since an old first one would fit an empty account. */
  dropRetired(retired: (leaf: number) => boolean): void {
    for (const leaf of this.#accounts.keys()) if (retired(leaf)) this.#accounts.delete(leaf);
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
      this.#accounts.set(leaf, { through, reportedThrough, quiet, heardAt: now, foldsVersion });
    }
  }

  get appliedSequences(): Record<number, number> {
    return Object.fromEntries(Array.from(this.#accounts, ([leaf, { through }]) => [leaf, through]));
  }

  /** After a takeover, every leaf is awaited as if it had been busy and last heard at `heardAt`. */
  awaitAll(leaves: TreeCell[], heardAt: number): void {
    for (const { id } of leaves) {
      const account = this.#accounts.get(id) ?? { through: 0, reportedThrough: 0, foldsVersion: 0 };
      this.#accounts.set(id, { ...account, quiet: false, heardAt, unheard: true });
    }
  }

  /** Those of the leaves that have not reported since a takeover, their own or the rendezvous's. */
  unreportedLeaves(leaves: TreeCell[]): number[] {
    return leaves.filter((leaf) => this.#accounts.get(leaf.id)?.unheard || this.#isAway(leaf)).map(({ id }) => id);
  }

  /** A deposed leaf is known to be missing, and is not waited for. */
  leafProgress(now: number, graceMs: number, deposed: TreeCell[]): LeafProgress {
    const reports = { awaited: never, graceEndsAt: never, missing: never, missingThrough: -never };
    const away = deposed.filter((leaf) => this.#isAway(leaf));
    for (const { id, deposed: failover } of away) {
      const account = this.#accounts.get(id);
      reports.missing = Math.min(
        reports.missing,
        failover!.time,
        account && !account.quiet ? account.reportedThrough : never,
      );
      reports.missingThrough = Math.max(reports.missingThrough, failover!.time + limits.futureMsMax);
    }
    for (const [leaf, { quiet, heardAt, reportedThrough }] of this.#accounts) {
      if (quiet || away.some(({ id }) => id === leaf)) continue;
      if (now >= heardAt + graceMs) {
        reports.missing = Math.min(reports.missing, reportedThrough);
        reports.missingThrough = never;
      } else {
        reports.awaited = Math.min(reports.awaited, reportedThrough);
        reports.graceEndsAt = Math.min(reports.graceEndsAt, heardAt + graceMs);
      }
    }
    return reports;
  }

  #isAway({ id, deposed }: TreeCell): boolean {
    return deposed !== undefined && (this.#accounts.get(id)?.foldsVersion ?? 0) < deposed.version;
  }
}
