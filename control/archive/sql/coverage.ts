import { operatorStatus } from "../../../cluster/operators/client.ts";
import { overlapsAny, type TimeSpan } from "../../../core/archive/spans.ts";
import type { QueryEntry } from "../../../core/protocol/metadata/directory.ts";
import { earliestMs, formatTime } from "../../../core/protocol/time.ts";
import { overlapsSpan } from "../../../core/windows/bounds.ts";
import type { Caller } from "../../../runtime/port.ts";

/** What a query's history lacks. A window that is not there yet has no result to say so, and looks like an empty one. */
export interface Coverage {
  /** False while some of the span is being backfilled or rebuilt. */
  isComplete(span: TimeSpan): boolean;
  /**
   * Whether the span may have readings that the query's current SQL does not cover. Until a query with no backfill
   * reports what it missed, that is all the time before it was made.
   */
  mayMiss(span: TimeSpan): boolean;
  warnings(span: TimeSpan): string[];
}

/** Ask before reading the history, which may be catching up. */
export async function coverageOf(
  caller: Caller,
  { name, operator, version, createdAt, backfill: asked = "none" }: QueryEntry,
): Promise<Coverage> {
  const status = await operatorStatus(caller, operator);
  const { backfill, missed, rebuilding = [] } = status?.version === version ? status : {};
  const isBackfilling = ({ to }: TimeSpan) =>
    asked !== "none" && !backfill?.done && to > (backfill?.from ?? earliestMs);
  const isComplete = (span: TimeSpan) => !isBackfilling(span) && !overlapsAny(rebuilding, span);
  const misses = ({ from, to }: TimeSpan) =>
    !!missed && missed.oldest <= missed.newest && overlapsSpan(from, to, missed);
  const mayMiss = (span: TimeSpan) => (missed ? misses(span) : asked === "none" && span.from < createdAt);
  function warnings(span: TimeSpan): string[] {
    const list = isComplete(span) ? [] : [`Query ${name} is still working out some of this range. Ask again shortly.`];
    if (misses(span))
      list.push(
        `The current SQL of query ${name} may not cover the readings up to ${formatTime(missed!.newest)}. Their windows ` +
          'may be left out, or be those of earlier SQL. To cover all that are stored, save it with the backfill "all".',
      );
    return list;
  }
  return { isComplete, mayMiss, warnings };
}
