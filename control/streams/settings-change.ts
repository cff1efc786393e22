import { Failure } from "../../cluster/errors.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { type Settings, tuningOf } from "../../core/protocol/metadata/settings.ts";
import { formatTime } from "../../core/protocol/time.ts";

/** The directory change for new settings, or null. */
export function withSettings(directory: Directory, settings: Settings, now: number): Partial<Directory> | null {
  if (JSON.stringify(settings) === JSON.stringify(directory.settings)) return null;
  const [was, is] = [tuningOf(directory.settings), tuningOf(settings)];
  if (is.clock === "wall" && was.clock === "manual" && directory.lateBefore > now) {
    const message = `The stream is sealed through ${formatTime(directory.lateBefore)}, so on the wall clock every reading until then would fall in a closed window.`;
    throw new Failure(409, "sealed_ahead", message);
  }
  return { settings, foldsVersion: was.maxGroups === is.maxGroups ? directory.foldsVersion : directory.version + 1 };
}

/** For a stream with readings and queries that goes from the wall clock to a manual one. */
export const closedWindowsWarning =
  "In a query that has had results, the wall clock has closed every window so far. Older readings make " +
  "revisions there, and alerts ignore windows from before they were made. For a backtest, make new queries or a new stream.";
