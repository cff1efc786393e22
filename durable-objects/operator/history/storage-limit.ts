import type { PublishedResult } from "../../../core/protocol/data/result.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { Flag, Result } from "../../../core/protocol/schemas/replies.ts";
import { formatTime } from "../../../core/protocol/time.ts";
import { isNearlyFull, percentFull } from "../../../runtime/storage/fullness.ts";
import type { Records } from "../../../runtime/storage/records.ts";

/*
 * What a history does if the bucket stays down until the operator's store fills. Nothing stored is dropped, and nothing
 * is refused, since that would hold up the stream's other queries. New results are stored without their rows.
 */

const shortfallKey = "historyShortfall";
const advice = "Old results move to the bucket, so check that the bucket can be reached.";

/** The windows whose results did not fit, and when the last of those was made. */
interface Shortfall {
  start: number;
  end: number;
  madeAt: number;
}

const asTruncated = (flags: Flag[]) => ({ complete: false, flags: [...new Set<Flag>([...flags, "truncated"])] });

/**
 * What to store of a result in the history, in place of its earlier revision if there is one. Past `historyBytesMax`,
 * that is the result with only the earlier revision's rows. Once such results have used up their room too, it is nothing.
 */
export function fitToHistory(result: PublishedResult, earlier: PublishedResult | undefined, storedBytes: number) {
  if (storedBytes < limits.historyBytesMax) return result;
  if (!earlier && storedBytes >= (limits.historyBytesMax + limits.operatorBytesMax) / 2) return undefined;
  const whole: Result = JSON.parse(result.json);
  const { rows = [], other }: Partial<Result> = earlier ? JSON.parse(earlier.json) : {};
  return { ...result, json: JSON.stringify({ ...whole, ...asTruncated(whole.flags), rows, other }) };
}

/** Records that these results did not fit in the history whole, so that users can be warned. */
export function noteShortfall(records: Records, results: Shortfall[]): void {
  if (results.length === 0) return;
  const known = records.get<Shortfall>(shortfallKey);
  const all = known ? [known, ...results] : results;
  records.put(shortfallKey, {
    start: Math.min(...all.map(({ start }) => start)),
    end: Math.max(...all.map(({ end }) => end)),
    madeAt: Math.max(...all.map(({ madeAt }) => madeAt)),
  } satisfies Shortfall);
}

/** Warns if the history is nearly full, or has run out of room since `madeAfter`. */
export function historyWarnings(records: Records, madeAfter: number): string[] {
  const { storedBytes } = records;
  const warnings: string[] = [];
  const shortfall = records.get<Shortfall>(shortfallKey);
  if (shortfall && shortfall.madeAt > madeAfter) {
    const span = `from ${formatTime(shortfall.start)} to ${formatTime(shortfall.end)}`;
    warnings.push(`Its history ran out of room, so results ${span} may be missing there, or flagged \`truncated\`.`);
  }
  if (isNearlyFull(storedBytes, limits.historyBytesMax)) {
    const share = percentFull(storedBytes, limits.historyBytesMax);
    warnings.push(`Its history is ${share} full (historyBytesMax). At 100% it keeps no new rows. ${advice}`);
  }
  return warnings;
}
