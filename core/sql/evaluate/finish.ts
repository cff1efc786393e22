import type { Json, Summary } from "../../aggregates/aggregate.ts";
import { type Cost, longestText, StepMeter, stepsOf } from "../cost.ts";
import { find } from "../parse/expression.ts";
import type { Grouping } from "../plan/grouping.ts";
import { measureOf } from "../plan/measure.ts";
import { type AggregatePlan, type QueryOutput, type Row, setColumn } from "../plan/plan.ts";
import { evaluator } from "./evaluate.ts";
import { finite } from "./operations/operation.ts";
import { isWindowStart } from "./operations/time/time-operations.ts";
import { sorter } from "./sort.ts";

/** Builds what follows the grouping: aggregates' results, output columns, HAVING, ORDER BY and LIMIT. */
export function finisher(
  grouping: Grouping,
  columns: readonly string[],
  limit: number | undefined,
  rowCost: Cost,
): AggregatePlan["finish"] {
  const { keys, calls, orderBy } = grouping;
  const measures = calls.map(measureOf);
  const lists = [...calls.entries()].filter(([, { aggregate }]) => aggregate.isCut);
  const frameOf = frameBuilder(grouping, rowCost);
  const having = grouping.having && evaluator(grouping.having);
  const keySlots = keys.map((_, slot) => slot);
  const sort = sorter(orderBy, limit, keySlots);
  // One row stands for all of a query's empty windows, so it cannot hold a bucket. Other systems have no such row.
  const hasRowWhenEmpty = keys.length === 0 && !readsStart(grouping);

  return (partial, meter = new StepMeter(), start = undefined) => {
    const positions = partial?.positionsOf(measures) ?? [];
    const pick = (summaries: readonly Summary[]) => positions.map((position) => summaries[position]!);
    const { groups = [], other } = partial?.contents() ?? {};

    const frames = groups.map(({ key, summaries }) => frameOf(key, pick(summaries), meter, start));
    if (hasRowWhenEmpty && groups.length === 0) {
      const empty = measures.map(({ summary, size }) => new summary(size));
      frames.push(frameOf([], empty, meter, start));
    }
    const kept = having ? frames.filter((frame) => having(frame) === true) : frames;
    const rows = sort(kept).map((frame) => rowOf(frame, columns));

    const finished: QueryOutput = { rows, readingCount: partial?.readingCount ?? 0 };
    if (other) finished.other = rowOf(frameOf(new Array(keys.length).fill(null), pick(other), meter, start), columns);
    const isCut = (summaries: readonly Summary[]) =>
      lists.some(([index, { aggregate }]) => aggregate.isCut!(summaries[positions[index]!]!));
    if (lists.length > 0 && groups.some(({ summaries }) => isCut(summaries))) finished.listCut = true;
    return finished;
  };
}

function readsStart({ outputs, having, orderBy }: Grouping): boolean {
  const read = [...outputs, having, ...orderBy.map(({ expression }) => expression)];
  return read.some((expression) => expression && find(expression, isWindowStart));
}

/** Builds a function that fills a group's frame from its key and summaries, and charges the meter for its row. */
export function frameBuilder(grouping: Grouping, rowCost: Cost) {
  const outputs = grouping.outputs.map((output) => evaluator(output));
  const needsStart = readsStart(grouping);
  return (key: readonly Json[], summaries: readonly Summary[], meter: StepMeter, start?: number): Json[] => {
    const frame: Json[] & { start?: number | undefined } = [...key];
    if (needsStart) frame.start = start;
    for (const [index, { aggregate, parameter }] of grouping.calls.entries()) {
      frame.push(finite(aggregate.result(summaries[index]!, parameter)));
    }
    meter.spend(stepsOf(rowCost, longestText(frame)));
    for (const output of outputs) frame.push(finite(output(frame)));
    return frame;
  };
}

/** The outputs are a frame's last slots. */
export function rowOf(frame: readonly Json[], columns: readonly string[]): Row {
  const row: Row = {};
  for (const [index, name] of columns.entries()) setColumn(row, name, frame[frame.length - columns.length + index]!);
  return row;
}
