import { overlap } from "../../../core/archive/spans.ts";
import type { Tuning } from "../../../core/protocol/metadata/settings.ts";
import { never } from "../../../core/protocol/time.ts";
import type { Tree } from "../../../core/tree/tree.ts";
import { isAway } from "../../../core/tree/tree.ts";
import type { Ledger } from "../panes/ledger.ts";

/** How far windows may be closed and revised at one moment, going by the clock and the leaves' progress. */
export interface Watermark {
  /** Windows that end by this time may close. */
  closableThrough: number;
  /** Windows that end after this time are not revised yet. Finite only on a manual clock, where it is the seal. */
  revisableThrough: number;
  /** When the first leaf that is being waited for will count as missing. Infinite if none is waited for. */
  graceEndsAt: number;
  /** Whether this window is incomplete: a leaf that may hold readings for it is missing, or some are still unsure. */
  lacksReadings(start: number, end: number): boolean;
  /** Whether a leaf is missing that may hold readings from `start` on. No open window there is complete. */
  missesLeaf(start: number): boolean;
  /** Whether a leaf has yet to report as far as `end`. A missing leaf that is back may still be behind. */
  awaitsLeaf(end: number): boolean;
}

/** How long a busy leaf is waited for: two shipments, a lost call's deadline, and a retry. */
export const graceMsOf = ({ shipMs }: Tuning) => 2 * shipMs + 12_000;

/** The wall clock's watermark is the slowest awaited leaf's progress, less `wait`. A manual clock's is `sealed`. */
export function watermarkAt(now: number, ledger: Ledger, tree: Tree, tuning: Tuning, sealed: number): Watermark {
  const deposed = tree.cells.filter(isAway);
  const { awaited, missing, missingThrough, graceEndsAt } = ledger.leafProgress(now, graceMsOf(tuning), deposed);
  const unsure = Object.values(ledger.unsure);
  const isUnsure = (from: number, to: number) => unsure.some(({ span }) => overlap(span, { from, to }));
  if (tuning.clock === "manual") {
    // A seal drains every leaf but a deposed one, which may hold readings of any time.
    const away = deposed.length > 0;
    return {
      closableThrough: sealed,
      revisableThrough: sealed,
      graceEndsAt,
      lacksReadings: (start, end) => (away && missing < never) || isUnsure(start, end),
      missesLeaf: () => away && missing < never,
      awaitsLeaf: () => away,
    };
  }
  const { waitMs } = tuning;
  return {
    closableThrough: Math.min(now, awaited) - waitMs,
    revisableThrough: never,
    graceEndsAt,
    lacksReadings: (start, end) => (end > missing - waitMs && start <= missingThrough) || isUnsure(start, end),
    missesLeaf: (start) => missing < never && start <= missingThrough,
    awaitsLeaf: (end) => end > awaited - waitMs,
  };
}
