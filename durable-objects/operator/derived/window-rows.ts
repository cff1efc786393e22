import type { PublishedResult } from "../../../core/protocol/data/result.ts";
import type { WindowRows } from "../../../core/protocol/messages/operators.ts";
import type { Result } from "../../../core/protocol/schemas/replies.ts";

/** A query's result, in the form that is sent to the operators that read it. */
export function windowRowsOf(result: PublishedResult): WindowRows {
  const { start, end, version, revision, empty, emptied, json } = result;
  const { complete, flags, rows }: Result = JSON.parse(json);
  const tuples = JSON.stringify(rows.map((row) => [row]));
  return {
    start,
    end,
    version,
    revision,
    empty: empty === true,
    ...(emptied && { emptied }),
    complete,
    flags,
    json: tuples,
  };
}

/** The total length of the JSON of some results, or of some windows' rows. */
export function charactersIn(items: readonly { json: string }[]): number {
  return items.reduce((sum, { json }) => sum + json.length, 0);
}
