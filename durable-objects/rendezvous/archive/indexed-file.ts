import type { LogRange, Segment } from "../../../core/protocol/data/archive.ts";
import type { Suspicion } from "../marks/repeat-watch.ts";

/** An entry of the index. */
export interface IndexedFile {
  segment: Segment;
  /** Rises with each file that is indexed. */
  serial: number;
  indexedAt: number;
  /** About how much memory its readings take as batches. */
  rawBytes: number;
  /** Of a log segment. */
  range?: LogRange;
  /** Set until it has been searched for readings that were resent from another region. */
  suspect?: Suspicion | undefined;
  /** Its row in compaction's queue, if it was given one. */
  queued?: string;
  /** How often compaction has set it aside, because it could not be rewritten. */
  failures?: number;
}

export const widthOf = ({ span }: Segment) => span.to - span.from;

/** `sources` is undefined for all of them. */
export function mayHoldSources({ sources: held }: Segment, sources: readonly string[] | undefined): boolean {
  return !sources || !held || sources.some((source) => held[0] <= source && source <= held[1]);
}
