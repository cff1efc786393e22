import type { Json, Summary } from "../aggregates/aggregate.ts";
import { compareKeys, compareValues } from "../aggregates/order.ts";
import type { Value } from "../protocol/reading.ts";
import { evaluator } from "./evaluate.ts";
import type { Grouping } from "./grouping.ts";
import { measureOf } from "./measure.ts";
import { finite } from "./operation.ts";
import { type AggregatePlan, type Finished, type Row, setColumn } from "./plan.ts";
import type { Ordering } from "./statement.ts";

/** Builds what follows the grouping: aggregates' results, output columns, HAVING, ORDER BY and LIMIT. */
export function finisher(
  grouping: Grouping,
  columns: readonly string[],
  limit: number | undefined,
): AggregatePlan["finish"] {
  const { keys, calls, orderBy } = grouping;
  const measures = calls.map(measureOf);
  const outputs = grouping.outputs.map((output) => evaluator(output));
  const having = grouping.having && evaluator(grouping.having);
  const sorters = orderBy.map(({ expression }) => evaluator(expression));

  /** `summaries` has one for each call. */
  const frameOf = (key: readonly Value[], summaries: readonly Summary[]): Json[] => {
    const frame: Json[] = [...key];
    for (const [index, { aggregate, parameter }] of calls.entries()) {
      frame.push(finite(aggregate.result(summaries[index]!, parameter)));
    }
    for (const output of outputs) frame.push(finite(output(frame)));
    return frame;
  };

  const rowOf = (frame: readonly Json[]): Row => {
    const row: Row = {};
    for (const [index, name] of columns.entries()) setColumn(row, name, frame[keys.length + calls.length + index]!);
    return row;
  };

  return (partial) => {
    const positions = partial?.positionsOf(measures) ?? [];
    const pick = (summaries: readonly Summary[]) => positions.map((position) => summaries[position]!);
    const { groups = [], other } = partial?.contents() ?? {};

    const candidates = groups.map(({ key, summaries }) => ({ key, frame: frameOf(key, pick(summaries)) }));
    if (keys.length === 0 && groups.length === 0) {
      const blanks = measures.map(({ summary, size }) => new summary(size));
      candidates.push({ key: [], frame: frameOf([], blanks) });
    }
    const rows = candidates
      .filter(({ frame }) => !having || having(frame) === true)
      .map(({ key, frame }) => ({ key, frame, sortValues: sorters.map((sorter) => sortable(sorter(frame))) }))
      .sort((left, right) => compareBy(orderBy, left.sortValues, right.sortValues) || compareKeys(left.key, right.key))
      .slice(0, limit)
      .map(({ frame }) => rowOf(frame));

    const finished: Finished = { rows, readingCount: partial?.readingCount ?? 0 };
    if (other) finished.other = rowOf(frameOf(new Array(keys.length).fill(null), pick(other)));
    return finished;
  };
}

function sortable(value: Json): Value {
  return typeof value === "object" ? null : value;
}

function compareBy(orderBy: readonly Ordering[], left: readonly Value[], right: readonly Value[]): number {
  for (let index = 0; index < orderBy.length; index++) {
    const order = compareValues(left[index]!, right[index]!);
    if (order === 0) continue;
    const { descending, nullsFirst } = orderBy[index]!;
    const reversed = left[index] === null || right[index] === null ? nullsFirst : descending;
    return reversed ? -order : order;
  }
  return 0;
}
