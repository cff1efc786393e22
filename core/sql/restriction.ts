import { refuseAggregates } from "./calls.ts";
import { attempt, type Compiled, compile } from "./compile.ts";
import { Scope } from "./cursor.ts";
import { SqlError } from "./error.ts";
import { evaluator } from "./evaluate.ts";
import { find } from "./expression.ts";
import { substitute } from "./nodes.ts";
import { parseExpression, parseQuery, statementEnd } from "./parse.ts";
import type { AggregatePlan, Plan, Row } from "./plan.ts";
import { Slots } from "./slots.ts";
import type { Statement } from "./statement.ts";

/* A restriction is a token's `where`: a condition on readings, outside which its bearer is to be shown nothing. */

/** Only a text that passes this may be given to the functions below. */
export function checkRestriction(restriction: string): Compiled<unknown> {
  return attempt(restriction, () => {
    const condition = parseExpression(restriction);
    refuseAggregates(condition, "in a token's where, which sees one reading at a time");
    return new Scope().formula(condition);
  });
}

/**
 * SQL over one stream, with the restriction ANDed into its WHERE. The outcome is text, since that is what leaves and
 * matchers are sent. Both conditions parse alone, so neither can leave its brackets; a line break ends a last comment.
 */
export function restrictSql(sql: string, restriction: string): Compiled<{ sql: string; plan: Plan }> {
  const statement = attempt(sql, () => soleStatement(sql));
  if (!statement.ok) return statement;
  const offsets = [...statement.value.clauses, { name: "the end", offset: statementEnd(sql) }];
  const index = offsets.findIndex(({ name }) => name === "WHERE");
  const [start, end] = [offsets[Math.max(index, 0)]!.offset, offsets[index + 1]!.offset];
  const own = index < 0 ? "" : ` AND (${sql.slice(start + "WHERE".length, end)}\n)`;
  const restricted = `${sql.slice(0, start)} WHERE (${restriction}\n)${own} ${sql.slice(end)}`;
  const compiled = compile(restricted);
  return compiled.ok ? { ok: true, value: { sql: restricted, plan: compiled.value } } : compiled;
}

/** One WHERE would leave the other inputs of a join or a UNION ALL unrestricted. */
function soleStatement(sql: string): Statement {
  const [statement, next] = parseQuery(sql);
  const combined = statement.joins[0]?.joinOffset ?? next?.unionOffset;
  if (combined === undefined) return statement;
  const form = statement.joins[0] ? "a JOIN" : "UNION ALL";
  throw new SqlError("sql_unsupported", `A token with a where reads one stream, so it cannot use ${form}.`, combined);
}

export type RowRestriction = { ok: true; keeps(row: Row): boolean } | { ok: false; reason: string };

/**
 * Whether a restriction can be applied to a query's results. It can if each row that it keeps is just what the query
 * would give over the permitted readings alone. So it goes by group keys, never by what a column is called.
 */
export function restrictRows(plan: AggregatePlan, restriction: string): RowRestriction {
  const keys = new Slots();
  for (const key of plan.groupBy) keys.add(key.type, key);
  const keyOfColumn = plan.outputs.map(({ written }) => keys.find(written)?.index);
  const columnOfKey = plan.groupBy.map((_, key) => plan.columns[keyOfColumn.indexOf(key)]);
  const bound = substitute(parseExpression(restriction), (part) => {
    const key = keys.find(part);
    return key && columnOfKey[key.index] !== undefined ? key : undefined;
  });
  const loose = find(bound, ({ kind }) => kind === "reference");
  if (loose?.kind === "reference") {
    return { ok: false, reason: `it does not both group by and select ${JSON.stringify(loose.name)}` };
  }
  if (plan.limit !== undefined) return { ok: false, reason: "its LIMIT ranks the permitted rows among the others" };
  const evaluate = evaluator(bound);
  return { ok: true, keeps: (row) => evaluate({ at: (key) => row[columnOfKey[key]!] }) === true };
}
