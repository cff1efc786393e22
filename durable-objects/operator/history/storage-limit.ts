import type { Flag, PublishedResult, Result } from "../../../core/protocol/data/result.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { WindowRows } from "../../../core/protocol/messages/operators.ts";
import { formatTime } from "../../../core/protocol/time.ts";
import { isNearlyFull, percentFull } from "../../../runtime/storage/fullness.ts";
import type { Records } from "../../../runtime/storage/records.ts";

/*
 * What an operator does as its storage fills. Nothing that is stored is dropped, and nothing is refused, since that would
 * hold up the stream's other queries. New results are stored without their rows, and say so. History gives way first, so
 * that subscribers, alerts and the queries over this one go on.
 */

const shortfallKey = "historyShortfall";
const advice = "Shorten `retention` on its stream, have it give fewer rows, or export its results and make it anew.";

/** The windows whose results did not fit, and when the last of those was made. */
interface Shortfall {
  start: number;
  end: number;
  madeAt: number;
}

const asTruncated = (flags: Flag[]) => ({ complete: false, flags: [...new Set<Flag>([...flags, "truncated"])] });

/** Holds a query's history to `historyBytesMax`. */
export class HistoryLimit {
  readonly #records: Records;
  #unsaved: Shortfall | undefined;

  constructor(records: Records) {
    this.#records = records;
  }

  /**
   * What to store of a result, in the place of its earlier revision if there is one. When the history is full, that is
   * the result with no more than that revision's rows; and when even such results have used up their room, nothing.
   */
  fit(result: PublishedResult, earlier: PublishedResult | undefined): PublishedResult | undefined {
    const { storedBytes } = this.#records;
    if (storedBytes < limits.historyBytesMax) return result;
    const known = this.#unsaved ?? this.#records.get<Shortfall>(shortfallKey) ?? result;
    this.#unsaved = {
      start: Math.min(known.start, result.start),
      end: Math.max(known.end, result.end),
      madeAt: Math.max(known.madeAt, result.madeAt),
    };
    if (!earlier && storedBytes >= (limits.historyBytesMax + limits.operatorBytesMax) / 2) return undefined;
    const whole: Result = JSON.parse(result.json);
    const { rows = [], other }: Partial<Result> = earlier ? JSON.parse(earlier.json) : {};
    return { ...result, json: JSON.stringify({ ...whole, ...asTruncated(whole.flags), rows, other }) };
  }

  /** To be called after `fit`, before any await. */
  save(): void {
    if (this.#unsaved) this.#records.put(shortfallKey, this.#unsaved);
    this.#unsaved = undefined;
  }

  warnings(madeAfter: number): string[] {
    const { storedBytes } = this.#records;
    const warnings: string[] = [];
    const shortfall = this.#records.get<Shortfall>(shortfallKey);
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
}

/** Results that are to wait in an operator's storage, for its other inputs or for a reader, as far as they fit. */
export function fitToStorage(windows: WindowRows[], storedBytes: number): WindowRows[] {
  if (storedBytes < limits.operatorBytesMax) return windows;
  return windows.map((window) =>
    window.revision === 0 || window.empty ? window : { ...window, ...asTruncated(window.flags), json: "[]" },
  );
}
