import type { SummaryKind } from "../../aggregates/aggregate.ts";
import { summaryKey } from "../parse/canonical.ts";
import { type AggregateCall, type Expression, mayBeQuoted } from "../parse/expression.ts";
import { call as callOf } from "../parse/nodes.ts";

/** A summary that is kept for each group, and the values that are added to it. */
export interface Measure {
  /** Equal exactly when the other fields are. */
  readonly key: string;
  readonly summary: SummaryKind;
  readonly size: number;
  readonly argument: Expression;
  readonly filter: Expression | undefined;
}

export function distinctMeasures(measures: readonly Measure[]): Measure[] {
  return [...new Map(measures.map((measure) => [measure.key, measure])).values()];
}

export function measureOf(call: AggregateCall): Measure {
  const { aggregate, filter, offset } = call;
  const { takes, prefersNumbers } = aggregate.summary;
  const unquotes = (takes === "number" || prefersNumbers) && mayBeQuoted(call.argument);
  const argument = unquotes ? callOf("UNQUOTE", [call.argument], offset) : call.argument;
  const size = aggregate.parameter?.sizesSummary ? call.parameter : 0;
  return { key: summaryKey(call), summary: aggregate.summary, size, argument, filter };
}
