import type { Aggregate, SummaryKind } from "./aggregate.ts";
import { distinctValues } from "./built-in/array-agg.ts";
import { count } from "./built-in/count.ts";
import { distinctCount } from "./built-in/count-distinct.ts";
import { first, last } from "./built-in/first-last.ts";
import { maximum, minimum } from "./built-in/min-max.ts";
import { median, percentile } from "./built-in/quantiles.ts";
import { rate } from "./built-in/rate.ts";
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
  rate,
  topK,
  distinctValues,
  median,
  percentile,
];

export const everyAggregate: readonly Aggregate[] = [...builtInAggregates, ...customAggregates];

export function summaryKind(kind: string): SummaryKind {
  const aggregate = everyAggregate.find(({ summary }) => summary.kind === kind);
  if (!aggregate) throw new Error(`No aggregate has a summary of the kind "${kind}".`);
  return aggregate.summary;
}
