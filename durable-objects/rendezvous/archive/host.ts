import type { DirectoryHolder } from "../../../cluster/directory/editor.ts";
import type { Spans } from "../../../core/archive/spans.ts";
import type { Cut, Unsure } from "../../../core/protocol/data/archive.ts";
import type { StreamMarks } from "../marks/stream-marks.ts";

/** The primary rendezvous, as its archive sees it. */
export interface ArchiveHost extends DirectoryHolder {
  /** By leaf, the last sequence that has been applied. */
  readonly applied: Cut;
  /** By leaf, the unsure readings that its last parcel reported. */
  readonly unsure: Record<number, Unsure>;
  readonly marks: StreamMarks;
  /** Resolves once all that has been written so far would survive a takeover, or with false after `withinMs`. */
  whenStable(withinMs: number): Promise<boolean>;
  /** Call this in the commit that takes readings out of the index, other than by retention. */
  readingsDeleted(spans: Spans): void;
  /** Whether this version of the attributes can still be read. */
  keepsAttributes(version: number): boolean;
  /** Starts what is due and sets the alarm. Call it when background work ends. */
  pump(): void;
}
