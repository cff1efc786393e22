import type { Sheet } from "../../core/protocol/operators.ts";
import type { Published, Result } from "../../core/protocol/result.ts";

/** A query's result as its readers take it. */
export function sheetOf({ start, revision, empty, json }: Published): Sheet {
  const { complete, flags, rows }: Result = JSON.parse(json);
  return { start, revision, empty: empty === true, complete, flags, json: JSON.stringify(rows.map((row) => [row])) };
}
