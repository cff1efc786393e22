import type { TimeSpan } from "../../../core/archive/spans.ts";
import { unused } from "../../../core/export/table.ts";
import { serializeResult } from "../../../core/protocol/data/result.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { Flag } from "../../../core/protocol/schemas/replies.ts";
import { formatTime, never } from "../../../core/protocol/time.ts";
import { adminAllowance, whyRefused } from "../../../core/sql/allowance.ts";
import type { StepMeter } from "../../../core/sql/cost.ts";
import { compileDerivedOnce, type OnceDerivedPlan } from "../../../core/sql/once.ts";
import { windowStartName } from "../../../core/sql/plan/derived/column-resolver.ts";
import { getColumn, type Row, setColumn } from "../../../core/sql/plan/plan.ts";
import { endOfWindow, firstEndingAfter, spanOfWindows, startAfter } from "../../../core/windows/bounds.ts";
import { fanOut } from "../../../runtime/calls.ts";
import type { Caller } from "../../../runtime/port.ts";
import type { BoundSql } from "../../queries/binding.ts";
import { orFailure, requireAffordable } from "../../queries/plans.ts";
import { type Answer, checkHeldSize, checkReplySize, flagsOf, rowsOf, unnamed } from "./answer.ts";
import { Histories, type JoinedWindow } from "./histories.ts";
import { shortfallOf } from "./shortfall.ts";

/** Answers SQL over the closed results of queries. */
export async function askQueries(
  caller: Caller,
  { sql, inputs, entries }: BoundSql & { sql: string },
  range: TimeSpan,
  meter: StepMeter,
): Promise<Answer> {
  const plan = orFailure(compileDerivedOnce(sql, new Map(inputs.map(({ name, shape }) => [name, shape]))));
  requireAffordable(whyRefused(plan.cost, adminAllowance));
  const queries = entries.map(({ entry }) => entry);
  const span = plan.rollsUp ? spanOfWindows(plan.shape.window, range) : range;
  const shortfalls = await fanOut(queries, (query) => shortfallOf(caller, query, span));
  const histories = new Histories(caller, plan, queries, meter);
  const output = await (plan.rollsUp ? rollUp : evaluateWhole)(plan, histories, span, meter);
  const warnings = [...shortfalls.flatMap((each) => each.warnings), ...histories.warnings];
  if (!plan.lists && plan.inputWindow.everyMs < plan.inputWindow.lengthMs)
    warnings.push(`The windows of ${queries[0]!.name} overlap, so a sum or a count over them has readings many times.`);
  const complete = output.complete && shortfalls.every((each) => each.complete);
  return { ...output, complete, scanned: histories.scanned, warnings };
}

/** With no WINDOW, all the input windows make one output. */
async function evaluateWhole(plan: OnceDerivedPlan, histories: Histories, range: TimeSpan, meter: StepMeter) {
  const open = plan.begin(limits.groupsMax, meter);
  const flags = new Set<Flag>();
  let complete = true;
  for await (const window of histories.windows(range)) {
    open.add(window);
    checkHeldSize(open.characters, "rows");
    complete &&= window.complete;
    for (const flag of window.flags) flags.add(flag);
    if (open.readingCount >= (plan.rowsNeeded ?? never)) break;
  }
  const output = open.finish();
  const { columns, rows } = plan.lists ? withBounds(plan, output.rows) : { columns: plan.columns, rows: output.rows };
  return { columns, ...rowsOf({ ...output, rows }, flags), complete };
}

/** Puts the `start` and `end` of its window before each row. A column that has one of those names gains an underscore. */
function withBounds(plan: OnceDerivedPlan, rows: Row[]): { columns: string[]; rows: Row[] } {
  const own = plan.columns.filter((name) => name !== windowStartName);
  const names = own.map((name) => (name === "start" || name === "end" ? unused(name, new Set(own)) : name));
  const stamp = (row: Row) => {
    const start = getColumn(row, windowStartName) as number;
    const stamped: Row = { start: formatTime(start), end: formatTime(endOfWindow(plan.inputWindow, start)) };
    for (const [index, name] of own.entries()) setColumn(stamped, names[index]!, getColumn(row, name));
    return stamped;
  };
  return { columns: ["start", "end", ...names], rows: rows.map(stamp) };
}

/** With a WINDOW, each result holds the input windows that start in it. `span` holds whole windows. */
async function rollUp(plan: OnceDerivedPlan, histories: Histories, span: TimeSpan, meter: StepMeter) {
  const { window } = plan.shape;
  // An input window that is still open may start in a window that has ended.
  const through = firstEndingAfter(plan.inputWindow, await histories.closedThrough());
  const answer = { columns: plan.columns, results: [] as string[], complete: true };
  const held: JoinedWindow[] = [];
  const characters = { held: 0, results: 0 };
  let start = span.from;

  function finishThrough(time: number): void {
    for (; endOfWindow(window, start) <= time; start = startAfter(window, start)) {
      while (held[0] && held[0].start < start) characters.held -= held.shift()!.characters;
      if (held.length === 0) return;
      const end = endOfWindow(window, start);
      const output = plan.finish(held, limits.groupsMax, meter);
      const flags = [...new Set([...held.flatMap((input) => input.flags), ...flagsOf(output)])];
      const complete = held.every((input) => input.complete);
      const header = { ...unnamed, start, end, complete, revision: end <= through ? 1 : 0, flags };
      answer.results.push(serializeResult(header, output).json);
      answer.complete &&= complete;
      characters.results += answer.results.at(-1)!.length;
      checkReplySize(characters.results, "results");
    }
  }
  for await (const input of histories.windows(span)) {
    finishThrough(input.start);
    start = Math.max(start, firstEndingAfter(window, input.start));
    held.push(input);
    characters.held += input.characters;
    checkHeldSize(characters.held, "results");
  }
  finishThrough(span.to);
  return answer;
}
