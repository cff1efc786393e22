import type { Value } from "../../protocol/data/reading.ts";
import type { SeriesKind, SeriesSummary } from "../../series/summary.ts";
import type { Aggregate, Summary, SummaryKind } from "../aggregate.ts";

export function numberAggregate<State extends Summary>(
  name: string,
  summary: SummaryKind<State>,
  result: (state: State, parameter: number) => number | null,
): Aggregate<State> {
  return { name, summary, gives: "number", result };
}

type Selection = Summary & { readonly value: Value };

/** An aggregate whose result is one of its argument's values: the one that the summary has selected. */
export function selectorAggregate(name: string, summary: SummaryKind<Selection>): Aggregate<Selection> {
  return { name, summary, gives: "argument", result: ({ value }) => value };
}

/** An aggregate that follows each source through time. `result` gets the totals of each of a group's series. */
export function seriesAggregate(
  name: string,
  summary: SeriesKind,
  result: (totals: number[][]) => number | null,
): Aggregate<SeriesSummary> {
  return { name, summary, gives: "number", resultSteps: 60, result: (state) => result(state.totals()) };
}

export const sumOf = (totals: number[][], total: number) => totals.reduce((sum, each) => sum + each[total]!, 0);
