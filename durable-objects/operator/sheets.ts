import type { Sheet } from "../../core/protocol/operators.ts";
import type { Published, Result } from "../../core/protocol/result.ts";

/** A query's result as its readers take it. */
export function sheetOf({ start, end, version, revision, empty, json }: Published): Sheet {
  const { complete, flags, rows }: Result = JSON.parse(json);
  const tuples = JSON.stringify(rows.map((row) => [row]));
  return { start, end, version, revision, empty: empty === true, complete, flags, json: tuples };
}

/** Of sheets or results. */
export function charactersIn(items: readonly { json: string }[]): number {
  return items.reduce((sum, { json }) => sum + json.length, 0);
}
