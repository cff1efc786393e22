import { pruned } from "../../../core/archive/pruning.ts";
import { allTime, type TimeSpan } from "../../../core/archive/spans.ts";
import { type Expression, find } from "../../../core/sql/parse/expression.ts";
import { reference, substitute } from "../../../core/sql/parse/nodes.ts";
import { parseQuery, whereClauseOf } from "../../../core/sql/parse/parse.ts";
import type { Conjunct } from "../../../core/sql/parse/statement.ts";
import { windowStart } from "../../../core/sql/plan/derived/column-resolver.ts";
import type { BoundSelect } from "../../../core/sql/plan/derived/plan.ts";

/** What a WHERE says plainly about `time`. */
export interface TimeBounds {
  /** Holds every time that may pass. */
  span: TimeSpan;
  /** The texts of the conditions that do nothing but set those bounds. */
  texts: string[];
}

export function timeBoundsOf(conjuncts: readonly Conjunct[]): TimeBounds {
  const spanOf = (condition: Expression, span: TimeSpan) => pruned({ span }, condition).span;
  const isBound = ({ expression }: Conjunct) => {
    const { from, to } = spanOf(expression, allTime);
    const readsMore = find(expression, (part) => part.kind === "reference" && part.type !== "time");
    return !readsMore && (from > allTime.from || to < allTime.to);
  };
  return {
    span: conjuncts.reduce((span, { expression }) => spanOf(expression, span), allTime),
    texts: conjuncts.filter(isBound).map(({ text }) => text),
  };
}

/** As `timeBoundsOf`, for the starts of the input windows of a SELECT over queries. */
export function startBoundsOf({ conjuncts, read }: BoundSelect): TimeBounds {
  const named = (part: Expression) =>
    part.kind === "slot"
      ? reference(read[part.index] === windowStart ? "time" : `\0${part.index}`, part.offset)
      : undefined;
  return timeBoundsOf(conjuncts.map(({ expression, text }) => ({ expression: substitute(expression, named), text })));
}

/** One SELECT without its bounds on time, so that it can see what lies outside them. */
export function withoutBounds(sql: string, { texts }: TimeBounds): string {
  const [statement] = parseQuery(sql);
  const kept = statement.conjuncts.filter(({ text }) => !texts.includes(text));
  if (kept.length === statement.conjuncts.length) return sql;
  const { start, end } = whereClauseOf(sql, statement);
  const where = kept.length > 0 ? `WHERE ${kept.map(({ text }) => `${text}\n`).join("AND ")}` : "";
  return `${sql.slice(0, start)} ${where} ${sql.slice(end)}`;
}
