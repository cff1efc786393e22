import type { Aggregate, SummaryKind } from "./aggregate.ts";
import { count } from "./count.ts";
import { customAggregates } from "./custom.ts";
import { distinctCount } from "./distinct.ts";
import { first, last } from "./ends.ts";
import { maximum, minimum } from "./extremes.ts";
import { median, percentile } from "./quantiles.ts";
import { rate } from "./rate.ts";
import { average, mean, sum } from "./sum.ts";
import { topK } from "./top.ts";
import { distinctValues } from "./union.ts";
import { standardDeviation, variance } from "./variance.ts";

/** The built-in ones, whose stored forms every release must read. A deployment's own are listed in custom.ts. */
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

/** All that SQL can call. */
export const everyAggregate: readonly Aggregate[] = [...builtInAggregates, ...customAggregates];

export function summaryKind(kind: string): SummaryKind {
  const aggregate = everyAggregate.find(({ summary }) => summary.kind === kind);
  if (!aggregate) throw new Error(`No aggregate has a summary of the kind "${kind}".`);
  return aggregate.summary;
}
