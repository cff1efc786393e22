import { operatorStatus } from "../../../cluster/operators/client.ts";
import { overlapsAny, type TimeSpan } from "../../../core/archive/spans.ts";
import type { QueryEntry } from "../../../core/protocol/metadata/directory.ts";
import { earliestMs, formatTime } from "../../../core/protocol/time.ts";
import { overlapsSpan } from "../../../core/windows/bounds.ts";
import type { Caller } from "../../../runtime/port.ts";

/**
 * What a query's history lacks in a range. A window that is not there yet has no result to say so, and looks like one
 * with no readings. Ask before reading the history, which may be catching up.
 */
export async function shortfallOf(
  caller: Caller,
  { name, operator, version, backfill: asked = "none" }: QueryEntry,
  range: TimeSpan,
): Promise<{ complete: boolean; warnings: string[] }> {
  const status = await operatorStatus(caller, operator);
  const { backfill, missed, rebuilding = [] } = status?.version === version ? status : {};
  const isBackfilling = asked !== "none" && !backfill?.done && range.to > (backfill?.from ?? earliestMs);
  const complete = !isBackfilling && !overlapsAny(rebuilding, range);
  const warnings = complete ? [] : [`Query ${name} is still working out some of this range. Ask again shortly.`];
  if (missed && missed.oldest <= missed.newest && overlapsSpan(range.from, range.to, missed))
    warnings.push(
      `The current SQL of query ${name} may not cover the readings up to ${formatTime(missed.newest)}. Their windows ` +
        'may be left out, or be those of earlier SQL. To cover all that are stored, save it with the backfill "all".',
    );
  return { complete, warnings };
}
