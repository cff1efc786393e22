import type { TimeSpan } from "../../../core/archive/spans.ts";
import type { QueryEntry } from "../../../core/protocol/metadata/directory.ts";
import { tuningOf } from "../../../core/protocol/metadata/settings.ts";
import type { Result } from "../../../core/protocol/schemas/replies.ts";
import { never } from "../../../core/protocol/time.ts";
import type { Caller } from "../../../runtime/port.ts";
import { coverageOf } from "../../archive/sql/coverage.ts";
import { blankResult } from "../../archive/sql/fill/blanks.ts";
import type { QueryState } from "../../archive/sql/query-states.ts";
import type { ResultReader } from "../../tokens/result-fence.ts";
import { latestOf, resolveQuery } from "./results.ts";

/** On the wall clock, a result is in the history within about this long of being due. */
const slackMs = 2000;

/** What can be said of the windows that a query's history lacks. */
export interface EmptyWindows {
  /** The windows that end by this time are closed, and should be in the history if they had readings. */
  through: number;
  /** `read` holds the starts that the history was asked for, and `newest` is the last that it gave. */
  blankOf(window: TimeSpan, read: TimeSpan, newest: number): Result;
}

/** Call it before reading the history. It fails if the object that makes the query's results cannot be reached. */
export async function emptyWindowsOf(
  caller: Caller,
  entry: QueryEntry,
  state: QueryState,
  { credential }: ResultReader,
): Promise<EmptyWindows> {
  const found = await resolveQuery(caller, entry);
  const [coverage, made] = await Promise.all([coverageOf(caller, entry), found && latestOf(caller, found, true)]);
  const latest: Result | undefined = made?.json ? JSON.parse(made.json) : undefined;
  const latestStart = latest?.readingCount ? Date.parse(latest.start) : -never;
  const tunings = state.streams.map(({ settings }) => tuningOf(settings));
  const onWall = tunings.filter(({ clock }) => clock !== "manual");
  const expiredBefore = caller.now() - Math.max(...tunings.map(({ retentionMs }) => retentionMs));
  const { name: query, version } = entry;
  return {
    through: state.through - (onWall.length > 0 ? slackMs : 0),
    blankOf(window, read, newest) {
      const isOnItsWay = latestStart < read.to && window.from > newest && window.from <= latestStart;
      const lacks = coverage.misses(window) || (onWall.length > 0 && window.to < expiredBefore);
      const complete = coverage.isComplete(window) && !isOnItsWay;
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
