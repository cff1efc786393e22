import { isSeriesKind } from "../series/summary.ts";
import type { Aggregate, SummaryKind } from "./aggregate.ts";
import { argMax, argMin } from "./built-in/arg-extreme.ts";
import { distinctValues } from "./built-in/array-agg.ts";
import { boolAnd, boolOr } from "./built-in/booleans.ts";
import { count } from "./built-in/count.ts";
import { distinctCount } from "./built-in/count-distinct.ts";
import { changes, delta, increase, rate } from "./built-in/counters.ts";
import { first, last } from "./built-in/first-last.ts";
import { duration, integral, timeAverage } from "./built-in/held.ts";
import { maximum, minimum } from "./built-in/min-max.ts";
import { continuousPercentile, median, percentile } from "./built-in/quantiles.ts";
import { correlation, slope } from "./built-in/regression.ts";
import { average, mean, sum } from "./built-in/sum.ts";
import { topK } from "./built-in/top-k.ts";
import { standardDeviation, variance } from "./built-in/variance.ts";
import { customAggregates } from "./custom.ts";

/** Every release must be able to read the stored forms of these. A deployment lists its own in custom.ts. */
export const builtInAggregates: readonly Aggregate[] = [
  count,
  distinctCount,
  sum,
  average,
  mean,
  minimum,
  maximum,
  variance,
  standardDeviation,
  first,
  last,
  increase,
  rate,
  delta,
  changes,
  timeAverage,
  integral,
  duration,
  topK,
  distinctValues,
  median,
  percentile,
  continuousPercentile,
  argMin,
  argMax,
  boolOr,
  boolAnd,
  correlation,
  slope,
];

export const everyAggregate: readonly Aggregate[] = [...builtInAggregates, ...customAggregates];

const kinds = everyAggregate.flatMap(({ summary }) =>
  isSeriesKind(summary) ? [summary, ...Object.values(summary.keeping)] : [summary],
);

export function summaryKind(kind: string): SummaryKind {
  const summary = kinds.find((each) => each.kind === kind);
  if (!summary) throw new Error(`No aggregate has a summary of the kind "${kind}".`);
  return summary;
}
