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
  readonly second: Expression | undefined;
  readonly filter: Expression | undefined;
}

export function distinctMeasures(measures: readonly Measure[]): Measure[] {
  return [...new Map(measures.map((measure) => [measure.key, measure])).values()];
}

/** All that is evaluated for each reading, to feed these measures. */
export function operandsOf(measures: readonly Measure[]): Expression[] {
  return measures.flatMap(({ argument, second, filter }) => [argument, second, filter].filter((operand) => !!operand));
}

export function measureOf(call: AggregateCall): Measure {
  const { aggregate, filter, offset } = call;
  const { takes, prefersNumbers } = aggregate.summary;
  const unquoted = (operand: Expression) => (mayBeQuoted(operand) ? callOf("UNQUOTE", [operand], offset) : operand);
  const argument = takes === "number" || prefersNumbers ? unquoted(call.argument) : call.argument;
  const second = call.second && unquoted(call.second);
  const size = aggregate.parameter?.sizesSummary ? call.parameter : 0;
  return { key: summaryKey(call), summary: aggregate.summary, size, argument, second, filter };
}
