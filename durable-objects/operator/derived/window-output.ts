import type { EvaluatedWindow } from "../../../core/planner/execute/window-evaluator.ts";
import { type PublishedResult, serializeResult } from "../../../core/protocol/data/result.ts";
import { windowRowsOf } from "../../../core/protocol/data/window-rows.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { DerivedQueryWork, JoinWork, WindowRows } from "../../../core/protocol/messages/operators.ts";

/** One window, as users and as other operators get it. A join has no result for users. */
export interface WindowOutput extends Pick<WindowRows, "start" | "end" | "revision" | "empty" | "presence"> {
  result?: PublishedResult;
  rows(): WindowRows;
}

type Heading = Pick<PublishedResult, "start" | "end" | "revision" | "madeAt"> & { emptied: boolean };

export function windowOutputOf(
  work: DerivedQueryWork | JoinWork,
  heading: Heading,
  evaluated: EvaluatedWindow,
): WindowOutput {
  const { start, end, revision, madeAt } = heading;
  const { empty, complete, flags, presence, output } = evaluated;
  const window = { start, end, revision, empty, ...(presence && { presence }) };
  const emptied = heading.emptied && { emptied: true as const };
  if (work.kind === "join" || "tuples" in output)
    return {
      ...window,
      rows: () => ({ ...window, ...emptied, version: 0, complete, ...tuplesWithinLimit(evaluated) }),
    };
  const { query, version } = work;
  const result = { ...serializeResult({ ...window, query, version, complete, flags, madeAt }, output), ...emptied };
  return { ...window, result, rows: () => windowRowsOf(result) };
}

/** A join's tuples as JSON. If they are too long for a message, the last ones are cut and the window is flagged. */
function tuplesWithinLimit({ output, flags }: EvaluatedWindow): Pick<WindowRows, "json" | "flags"> {
  const texts: string[] = [];
  let characters = 0;
  for (const tuple of "tuples" in output ? output.tuples : []) {
    const text = JSON.stringify(tuple);
    characters += text.length + 1;
    if (characters > limits.resultCharactersMax)
      return { json: `[${texts.join()}]`, flags: [...new Set([...flags, "truncated" as const])] };
    texts.push(text);
  }
  return { json: `[${texts.join()}]`, flags };
}
