import { hullOf, type TimeSpan, within } from "../../../core/archive/spans.ts";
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
import { coverageOf } from "./coverage.ts";
import { Histories, type JoinedWindow } from "./histories.ts";
import { startBoundsOf } from "./time-bounds.ts";

type Question = Pick<BoundSql, "inputs" | "entries"> & { sql: string };

export function onceOverQueries({ sql, inputs }: Question): OnceDerivedPlan {
  const plan = orFailure(compileDerivedOnce(sql, new Map(inputs.map(({ name, shape }) => [name, shape]))));
  requireAffordable(whyRefused(plan.cost, adminAllowance));
  return plan;
}

/** Answers SQL over the closed results of queries. */
export async function askQueries(
  caller: Caller,
  question: Question,
  range: TimeSpan,
  meter: StepMeter,
): Promise<Answer> {
  const plan = onceOverQueries(question);
  const queries = question.entries.map(({ entry }) => entry);
  const span = plan.rollsUp ? spanOfWindows(plan.shape.window, range) : narrowed(range, plan);
  const coverages = await fanOut(queries, (query) => coverageOf(caller, query));
  const histories = new Histories(caller, plan, queries, meter);
  const output = await (plan.rollsUp ? rollUp : evaluateWhole)(plan, histories, span, meter);
  const read = { from: histories.earlier?.reach ?? span.from, to: span.to };
  const warnings = [...coverages.flatMap((each) => each.warnings(read)), ...histories.warnings];
  if (!plan.lists && plan.inputWindow.everyMs < plan.inputWindow.lengthMs)
    warnings.push(`The windows of ${queries[0]!.name} overlap, so a sum or a count over them has readings many times.`);
  const complete = output.complete && coverages.every((each) => each.isComplete(read));
  return { ...output, complete, scanned: histories.scanned, warnings };
}

/** The part of a range in which some SELECT's WHERE can pass. */
function narrowed(range: TimeSpan, { selects }: OnceDerivedPlan): TimeSpan {
  const spans = selects.map((select) => startBoundsOf(select).span);
  return hullOf(within(spans, range)) ?? { from: range.from, to: range.from };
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

async function rollUp(plan: OnceDerivedPlan, histories: Histories, span: TimeSpan, meter: StepMeter) {
  const answer = { columns: plan.columns, results: [] as string[], complete: true };
  let characters = 0;
  for await (const { json, complete } of rolledUp(plan, histories, span, meter)) {
    answer.results.push(json);
    answer.complete &&= complete;
    characters += json.length;
    checkReplySize(characters, "results");
  }
  return answer;
}

/** With a WINDOW, each result holds the input windows that start in it. `span` holds whole windows. */
export async function* rolledUp(plan: OnceDerivedPlan, histories: Histories, span: TimeSpan, meter: StepMeter) {
  const { window } = plan.shape;
  // An input window that is still open may start in a window that has ended.
  const through = firstEndingAfter(plan.inputWindow, await histories.closedThrough());
  const held: JoinedWindow[] = [];
  let [start, characters] = [span.from, 0];

  function* finishThrough(time: number) {
    for (; endOfWindow(window, start) <= time; start = startAfter(window, start)) {
      while (held[0] && held[0].start < start) characters -= held.shift()!.characters;
      if (held.length === 0) return;
      const end = endOfWindow(window, start);
      const output = plan.finish(held, limits.groupsMax, meter, start);
      const flags = [...new Set([...held.flatMap((input) => input.flags), ...flagsOf(output)])];
      const complete = held.every((input) => input.complete);
      const header = { ...unnamed, start, end, complete, revision: end <= through ? 1 : 0, flags };
      yield { json: serializeResult(header, output).json, complete };
    }
  }
  for await (const input of histories.windows(span)) {
    yield* finishThrough(input.start);
    start = Math.max(start, firstEndingAfter(window, input.start));
    held.push(input);
    characters += input.characters;
    checkHeldSize(characters, "results");
  }
  yield* finishThrough(span.to);
}
