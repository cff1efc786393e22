import { operatorStatus } from "../../../../cluster/operators/client.ts";
import type { TimeSpan } from "../../../../core/archive/spans.ts";
import type { QueryEntry } from "../../../../core/protocol/metadata/directory.ts";
import type { Result } from "../../../../core/protocol/schemas/replies.ts";
import { never } from "../../../../core/protocol/time.ts";
import { fanOut } from "../../../../runtime/calls.ts";
import type { Caller } from "../../../../runtime/port.ts";
import { latestOf } from "../../../queries/results/results.ts";
import type { QueryState } from "../query-states.ts";

/**
 * Tells which windows may have readings whose results have yet to reach a query's history, as in an outage. An idle
 * query's progress stands still too, so that alone does not show it: the streams' own queries must have got further.
 *
 * Call it before reading the history. It fails if one of those streams cannot be reached.
 */
export async function onTheirWay(
  caller: Caller,
  { operator }: QueryEntry,
  { roots }: QueryState,
): Promise<(window: TimeSpan) => boolean> {
  const starts = await fanOut(roots, async (root) => {
    const { json } = await latestOf(caller, root, true);
    const latest: Result | undefined = json ? JSON.parse(json) : undefined;
    return latest?.readingCount ? Date.parse(latest.start) : -never;
  });
  const status = await operatorStatus(caller, operator);
  const through = status?.through ?? -never;
  const newestStart = Math.max(...starts);
  return ({ from, to }) => to > through && from <= newestStart;
}
