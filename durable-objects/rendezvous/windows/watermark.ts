import type { Tuning } from "../../../core/protocol/metadata/settings.ts";
import { never } from "../../../core/protocol/time.ts";
import type { Tree } from "../../../core/tree/tree.ts";
import type { Ledger } from "../panes/ledger.ts";

/** What the clock and the leaves' reports allow at one moment. */
export interface Watermark {
  /** Windows that end by this time may close. */
  closableThrough: number;
  /** Windows that end after this time wait to be revised, as a manual clock's do for a seal. */
  revisableThrough: number;
  /** When the first leaf that is being waited for will have been silent too long; infinite if none is. */
  graceEndsAt: number;
  /** Whether a leaf that may hold readings for a window is known to be missing. */
  missesLeaf(start: number, end: number): boolean;
  /** Whether a leaf has yet to report as far. One that was missing is not found until it has. */
  awaitsLeaf(end: number): boolean;
}

/** A busy leaf is waited for through two epochs, a lost call's deadline, and a retry. */
export const graceMsOf = ({ shipMs }: Tuning) => 2 * shipMs + 12_000;

/** `sealed` counts only on a manual clock. */
export function watermarkAt(now: number, ledger: Ledger, tree: Tree, tuning: Tuning, sealed: number): Watermark {
  const deposed = tree.cells.filter((cell) => cell.deposed);
  const { awaited, missing, missingThrough, graceEndsAt } = ledger.leafProgress(now, graceMsOf(tuning), deposed);
  if (tuning.clock === "manual") {
    // A seal drains every leaf but a deposed one, which may hold readings of any time.
    const away = deposed.length > 0;
    return {
      closableThrough: sealed,
      revisableThrough: sealed,
      graceEndsAt,
      missesLeaf: () => away && missing < never,
      awaitsLeaf: () => away,
    };
  }
  const { waitMs } = tuning;
  return {
    closableThrough: Math.min(now, awaited) - waitMs,
    revisableThrough: never,
    graceEndsAt,
    missesLeaf: (start, end) => end > missing - waitMs && start <= missingThrough,
    awaitsLeaf: (end) => end > awaited - waitMs,
  };
}
