/** The directory change for new settings, or null. `oldest` is the time of the stream's oldest accepted reading. */

import { Failure } from "../../cluster/errors.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { type Settings, tuningOf } from "../../core/protocol/metadata/settings.ts";
import { earliestMs, formatTime, latestMs } from "../../core/protocol/time.ts";

export function withSettings(
  directory: Directory,
  settings: Settings,
  oldest: number,
  now: number,
): Partial<Directory> | null {
  if (JSON.stringify(settings) === JSON.stringify(directory.settings)) return null;
  const [was, is] = [tuningOf(directory.settings), tuningOf(settings)];
  if (is.clock === "wall" && was.clock === "manual" && directory.lateBefore > now) {
    const message = `The stream is sealed through ${formatTime(directory.lateBefore)}, so on the wall clock every reading would be late until then.`;
    throw new Failure(409, "sealed_ahead", message);
  }
  // Readings older than the old `lateness` may have been forgotten, and a resend of one would count twice.
  const forgottenBefore = Math.floor(now - was.latenessMs);
  const reachesBack = was.clock === "wall" && (is.clock === "manual" || is.latenessMs > was.latenessMs);
  return {
    settings,
    lateBefore: Math.max(directory.lateBefore, reachesBack && oldest < forgottenBefore ? forgottenBefore : earliestMs),
    foldsVersion: was.maxGroups === is.maxGroups ? directory.foldsVersion : directory.version + 1,
  };
}

/** Warns of past time that a new `clock` or `lateness` could not reopen. */
export function retimingWarnings(before: Directory, after: Directory, oldest: number, now: number): string[] {
  const [was, is] = [tuningOf(before.settings), tuningOf(after.settings)];
  const warnings: string[] = [];
  if (after.lateBefore > (is.clock === "wall" ? Math.max(earliestMs, now - is.latenessMs) : earliestMs)) {
    warnings.push(
      `Readings before ${formatTime(after.lateBefore)} stay late, because the stream could no longer tell them from resends.`,
    );
  }
  if (was.clock === "wall" && is.clock === "manual" && oldest < latestMs && after.queries.length > 0) {
    warnings.push(
      "In a query that has had results, the wall clock has closed every window so far. Older readings make " +
        "revisions there, which no alert judges. For a backtest, make new queries or a new stream.",
    );
  }
  return warnings;
}
