import type { ManifestEntry } from "../../core/protocol/parcel.ts";

interface Account {
  /** The last sequence applied. */
  through: number;
  reportedThrough: number;
  quiet: boolean;
  /** By the rendezvous's clock. */
  heardAt: number;
}

export type LedgerState = [leaf: number, account: Account][];

/** How far the busy leaves have reported. */
export interface Reports {
  /** The least among those still worth waiting for. */
  awaited: number;
  /** When the first of those will have been silent too long. */
  patienceEndsAt: number;
  /** The least among those that have been silent too long: windows that close after it are incomplete. */
  missing: number;
}

/** For each leaf, how much of its log has been applied. It is what makes a resent parcel harmless. */
export class Ledger {
  readonly #accounts: Map<number, Account>;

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
  close(retired: (leaf: number) => boolean): void {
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
    for (const { leaf, through, reportedThrough, quiet } of manifest) {
      this.#accounts.set(leaf, { through, reportedThrough, quiet, heardAt: now });
    }
  }

  reports(now: number, graceMs: number): Reports {
    const never = Number.POSITIVE_INFINITY;
    const reports = { awaited: never, patienceEndsAt: never, missing: never };
    for (const { quiet, heardAt, reportedThrough } of this.#accounts.values()) {
      if (quiet) continue;
      if (now >= heardAt + graceMs) {
        reports.missing = Math.min(reports.missing, reportedThrough);
      } else {
        reports.awaited = Math.min(reports.awaited, reportedThrough);
        reports.patienceEndsAt = Math.min(reports.patienceEndsAt, heardAt + graceMs);
      }
    }
    return reports;
  }
}
