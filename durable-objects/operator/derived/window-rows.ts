import type { PublishedResult, Result } from "../../../core/protocol/data/result.ts";
import type { WindowRows } from "../../../core/protocol/messages/operators.ts";

/** A query's result as its readers take it. */
export function windowRowsOf({ start, end, version, revision, empty, json }: PublishedResult): WindowRows {
  const { complete, flags, rows }: Result = JSON.parse(json);
  const tuples = JSON.stringify(rows.map((row) => [row]));
  return { start, end, version, revision, empty: empty === true, complete, flags, json: tuples };
}

/** Of sheets or results. */
export function charactersIn(items: readonly { json: string }[]): number {
  return items.reduce((sum, { json }) => sum + json.length, 0);
}
