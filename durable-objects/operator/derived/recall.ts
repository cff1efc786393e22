import { hullOf, overlapsAny, type Spans, type TimeSpan, within } from "../../../core/archive/spans.ts";
import { getOrCreate } from "../../../core/lists.ts";
import type { InputWindow, WindowEvaluator } from "../../../core/planner/execute/window-evaluator.ts";
import type { Recalled } from "../../../core/protocol/messages/operators.ts";
import { done, type Reply } from "../../../core/protocol/messages/reply.ts";
import type { OperatorInputs } from "../inputs/operator-inputs.ts";
import { merge } from "./unread.ts";

/** As `Recalled`, for all of an operator's inputs together. */
export interface RecalledInputs extends Omit<Recalled, "sheets"> {
  /** Newest first. */
  windows: InputWindow[];
}

/** Reads the newest part of a span from every input, as far back as all of their replies reach. */
export async function recallInputs(
  inputs: OperatorInputs,
  { inputWindow }: WindowEvaluator,
  starts: TimeSpan,
): Promise<Reply<RecalledInputs>> {
  // All calls start at once. A later one would add to the call depth of whichever request had come meanwhile.
  const replies = await Promise.all(inputs.current.map((_, input) => inputs.recall(input, starts, inputWindow)));
  const pages: Recalled[] = [];
  for (const reply of replies) {
    if (!reply.ok) return reply;
    pages.push(reply);
  }
  const from = Math.max(...pages.map((page) => page.from));
  const byStart = new Map<number, InputWindow>();
  for (const [input, { sheets }] of pages.entries()) {
    for (const rows of sheets.filter(({ start }) => start >= from))
      getOrCreate(byStart, rows.start, () => ({ start: rows.start, inputs: [] })).inputs[input] = rows;
  }
  const lost = pages.flatMap((page) => within(page.lost, { from, to: starts.to }));
  return {
    ...done,
    windows: [...byStart.values()].sort((left, right) => right.start - left.start),
    from,
    lost: merge([], lost),
    lostAt: Math.max(...pages.map(({ lostAt }) => lostAt)),
    damaged: hullOf(pages.map(({ damaged }) => damaged)),
  };
}

/** Whether a window may lack rows that its inputs once had. `inputWindows` is read only if that is in doubt. */
export function lacksRows(
  evaluator: WindowEvaluator,
  start: number,
  inputWindows: Iterable<InputWindow>,
  lost: Spans,
): boolean {
  const [from, to] = evaluator.inputStartsOf(start);
  if (!overlapsAny(lost, { from, to })) return false;
  if (evaluator.rollsUp) return true;
  const [window] = inputWindows;
  return evaluator.stages.some((_, input) => !window!.inputs[input] || window!.inputs[input].partial);
}
