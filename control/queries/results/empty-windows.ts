import type { TimeSpan } from "../../../core/archive/spans.ts";
import type { QueryEntry } from "../../../core/protocol/metadata/directory.ts";
import { tuningOf } from "../../../core/protocol/metadata/settings.ts";
import type { Result } from "../../../core/protocol/schemas/replies.ts";
import type { Caller } from "../../../runtime/port.ts";
import { coverageOf } from "../../archive/sql/coverage.ts";
import { blankResult } from "../../archive/sql/fill/blanks.ts";
import { onTheirWay } from "../../archive/sql/fill/on-their-way.ts";
import type { QueryState } from "../../archive/sql/query-states.ts";
import type { ResultReader } from "../../tokens/result-fence.ts";

/** On the wall clock, a result is in the history within about this long of being due. */
const slackMs = 2000;

/** What can be said of the windows that a query's history lacks. */
export interface EmptyWindows {
  /** The windows that end by this time are closed, and should be in the history if they had readings. */
  through: number;
  blankOf(window: TimeSpan): Result;
}

/** Call it before reading the history. It fails if a stream that the query reads cannot be reached. */
export async function emptyWindowsOf(
  caller: Caller,
  entry: QueryEntry,
  state: QueryState,
  { credential }: ResultReader,
): Promise<EmptyWindows> {
  const [coverage, isOnItsWay] = await Promise.all([coverageOf(caller, entry), onTheirWay(caller, entry, state)]);
  const tunings = state.streams.map(({ settings }) => tuningOf(settings));
  const onWall = tunings.filter(({ clock }) => clock !== "manual");
  const expiredBefore = caller.now() - Math.max(...tunings.map(({ retentionMs }) => retentionMs));
  const { name: query, version } = entry;
  return {
    through: state.through - (onWall.length > 0 ? slackMs : 0),
    blankOf(window) {
      const lacks = coverage.mayMiss(window) || (onWall.length > 0 && window.to < expiredBefore);
      const complete = coverage.isComplete(window) && !isOnItsWay(window);
      const readingCount = credential?.where === undefined ? 0 : null;
      return blankResult(window, {
        query,
        version,
        closed: true,
        complete,
        flags: lacks ? ["started_midway"] : [],
        readingCount,
      });
    },
  };
}
