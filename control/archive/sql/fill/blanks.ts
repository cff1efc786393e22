import { tooExpensive } from "../../../../cluster/errors.ts";
import type { TimeSpan } from "../../../../core/archive/spans.ts";
import { limits } from "../../../../core/protocol/limits.ts";
import type { Result } from "../../../../core/protocol/schemas/replies.ts";
import { formatTime } from "../../../../core/protocol/time.ts";
import { firstStartFrom, type Windowing, windowsBetween } from "../../../../core/windows/bounds.ts";

/** Refuses to give `groupCount` groups a row in each window that starts in `starts`, if that adds too many rows. */
export function checkFilledRows(window: Windowing, starts: TimeSpan, groupCount = 1, realRows = 0): void {
  const windows = windowsBetween(window, starts.from, firstStartFrom(window, starts.to));
  const added = windows * Math.max(1, groupCount) - realRows;
  if (added <= limits.filledRowsMax) return;
  throw tooExpensive(
    `Filling ${windows} windows, from ${formatTime(starts.from)} to ${formatTime(starts.to)}, would add ${added} rows ` +
      `or more, and the limit is ${limits.filledRowsMax}. Narrow it with from and to, or use longer windows or fewer groups.`,
  );
}

export type Heading = Pick<Result, "query" | "version" | "closed" | "complete" | "flags" | "readingCount">;

/** The result of a window that had none, before it is filled. */
export function blankResult({ from, to }: TimeSpan, heading: Heading): Result {
  const { query, version, closed, complete, readingCount, flags } = heading;
  const [start, end] = [formatTime(from), formatTime(to)];
  return { query, version, start, end, closed, complete, revision: Number(closed), readingCount, flags, rows: [] };
}
