import { limits } from "../../../core/protocol/limits.ts";
import type { Tuning } from "../../../core/protocol/metadata/settings.ts";
import { formatDuration } from "../../../core/protocol/time.ts";
import { isNearlyFull, percentFull } from "../../../runtime/storage/fullness.ts";

/*
 * A leaf's identities, key receipts, log and source records share one limit, `leafBytesMax`. None may be dropped
 * early, or a reading could be lost or count twice. So a full leaf refuses readings until some of them expire.
 */

/** The refusal's message if a leaf that stores this much is full; otherwise undefined. */
export function whyFull(storedBytes: number, tuning: Tuning): string | undefined {
  if (storedBytes < limits.leafBytesMax) return undefined;
  return `A cell of this stream is full: it stores ${limits.leafBytesMax} bytes (leafBytesMax). ${adviceFor(tuning)}`;
}

export function storageWarning(storedBytes: number, tuning: Tuning): string | undefined {
  if (!isNearlyFull(storedBytes, limits.leafBytesMax)) return undefined;
  const share = percentFull(storedBytes, limits.leafBytesMax);
  return `A cell of this stream is ${share} full (leafBytesMax), and will refuse readings at 100%. ${adviceFor(tuning)}`;
}

/** Two such leaves can merge without filling the survivor. */
export function isSmallEnoughToMerge(storedBytes: number): boolean {
  return storedBytes <= limits.leafBytesMax / 2;
}

function adviceFor({ clock, latenessMs }: Tuning): string {
  if (clock === "manual") {
    return "To count each reading once, it remembers it until its time is sealed. Seal the stream up to where its readings are complete.";
  }
  const remembers = `To count each reading once, it remembers it for the stream's lateness, ${formatDuration(latenessMs)}`;
  return `${remembers}, and it keeps each whole until queries and subscribers have it. Shorten \`lateness\`, or send less.`;
}
