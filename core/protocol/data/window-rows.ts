import type { WindowRows } from "../messages/operators.ts";
import type { Result } from "../schemas/replies.ts";
import type { PublishedResult } from "./result.ts";

/** A query's result, in the form that is sent to the operators that read it. */
export function windowRowsOf(result: PublishedResult): WindowRows {
  const { start, end, version, revision, empty, emptied, presence, json } = result;
  const { complete, flags, rows }: Result = JSON.parse(json);
  const tuples = JSON.stringify(rows.map((row) => [row]));
  return {
    start,
    end,
    version,
    revision,
    empty: empty === true,
    ...(emptied && { emptied }),
    ...(presence && { presence }),
    complete,
    flags,
    json: tuples,
  };
}
