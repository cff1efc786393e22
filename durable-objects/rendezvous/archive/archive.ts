import type { DirectoryHolder } from "../../../cluster/directory/editor.ts";
import type { Spans } from "../../../core/archive/spans.ts";
import type { Cut, PlanRequest, ScanPlan, Unsure } from "../../../core/protocol/data/archive.ts";
import { earliestMs, never } from "../../../core/protocol/time.ts";
import type { Port } from "../../../runtime/port.ts";
import type { Records } from "../../../runtime/storage/records.ts";

/** The primary rendezvous, as its archive sees it. */
export interface ArchiveHost extends DirectoryHolder {
  /** By leaf, the last sequence that has been applied. */
  readonly applied: Cut;
  /** By leaf, the unsure readings that its last parcel reported. */
  readonly unsure: Record<number, Unsure>;
  /** A rebuild is waiting for readings from this time on, so they must not expire yet. */
  readonly neededFrom: number;
  /** Resolves once all that has been written so far would survive a takeover, or with false after `withinMs`. */
  whenStable(withinMs: number): Promise<boolean>;
  /** Call this in the commit that takes readings out of the index, other than by retention. */
  readingsDeleted(spans: Spans): void;
  /** Starts what is due and sets the alarm. Call it when background work ends. */
  pump(): void;
}

/** A stream's archive: the index of its files, and the work that keeps them in order. */
export class Archive {
  /** Readings before this time may have been removed by `readingRetention`. */
  expiredBefore = earliestMs;

  /** `records` are replicated. */
  constructor(_port: Port, _records: Records, _host: ArchiveHost) {}

  plan({ cut, span }: PlanRequest): ScanPlan {
    const logs = Object.entries(cut).map(([leaf, through]) => ({ leaf: Number(leaf), after: 0, through }));
    return { span, segments: [], logs, cut };
  }

  /** Starts whatever is due, and returns when to look again. */
  pump(): number {
    return never;
  }
}
