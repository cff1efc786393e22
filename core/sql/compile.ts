import { locate, SqlError } from "./error.ts";
import { misplacedLag } from "./evaluate/operations/lag.ts";
import { subexpressionsOf } from "./parse/expression.ts";
import { parseExpression, parseQuery, parseSingleInput } from "./parse/parse.ts";
import { refuseAggregates } from "./parse/resolve-call.ts";
import { expressionsOf, type Statement } from "./parse/statement.ts";
import { planAggregate } from "./plan/aggregate-plan.ts";
import { checkColumns } from "./plan/column-checks.ts";
import { planDerived } from "./plan/derived/derived-plan.ts";
import type { DerivedPlan, Shape } from "./plan/derived/plan.ts";
import { planFilter } from "./plan/filter-plan.ts";
import type { AggregatePlan, Plan } from "./plan/plan.ts";
import { planRowFilter, type RowFilter, zoneOf } from "./plan/row-filter.ts";
import { planWindow } from "./plan/window.ts";

export type Compiled<T> =
  { ok: true; value: T } | { ok: false; code: string; message: string; line: number; column: number };

/** Compiles SQL over a stream. Bad SQL gives a refusal. A plan keeps no state between calls, so it can be shared. */
export function compile(sql: string): Compiled<Plan> {
  return catchSqlError(sql, () => {
    const { statement, origin } = parseOverStream(sql);
    refuseIfOnlyOnce(statement);
    const { window } = statement;
    const plan = window
      ? planAggregate(statement, planWindow(window, statement.timeZone?.name))
      : planFilter(statement);
    return { ...plan, ...origin };
  });
}

/** Parses a SELECT over a stream, with the checks that hold for every kind of plan. Throws an `SqlError`. */
export function parseOverStream(sql: string) {
  const statement = parseSingleInput(sql, joinOfStreams);
  refuseQualifiers(statement);
  checkColumns(statement);
  const lagged = expressionsOf(statement)
    .flatMap(subexpressionsOf)
    .find((part) => part.kind === "call" && part.name.startsWith("LAG"));
  if (lagged) throw misplacedLag(lagged.offset);
  refuseAggregates(statement.where, "in WHERE, which sees one reading at a time. Use HAVING");
  const { line, column } = locate(sql, statement.from.offset);
  return { statement, origin: { from: statement.from.name, fromLine: line, fromColumn: column } };
}

/** Every name after FROM or JOIN, in order. If all are queries the text is for `compileDerived`, else for `compile`. */
export function inputsOf(sql: string): Compiled<{ name: string; line: number; column: number }[]> {
  return catchSqlError(sql, () =>
    parseQuery(sql)
      .flatMap(({ from, joins }) => [from, ...joins])
      .map(({ name, offset }) => ({ name, ...locate(sql, offset) })),
  );
}

/** As `compile`, for a query over the queries in `shapes`. */
export function compileDerived(sql: string, shapes: ReadonlyMap<string, Shape>): Compiled<DerivedPlan> {
  return catchSqlError(sql, () => {
    const statements = parseQuery(sql);
    for (const statement of statements) refuseIfOnlyOnce(statement);
    return planDerived(statements, shapes);
  });
}

/** A condition over the output columns of `plan`. A row passes if it is TRUE. */
export function compileRowFilter(where: string, plan: AggregatePlan | DerivedPlan): Compiled<RowFilter> {
  return catchSqlError(where, () => planRowFilter(parseExpression(where, zoneOf(plan)), plan));
}

export function catchSqlError<T>(text: string, build: () => T): Compiled<T> {
  try {
    return { ok: true, value: build() };
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
    return { ok: false, code: error.code, message: error.message, ...locate(text, error.offset) };
  }
}

/** Refuses what picks among a stream's stored readings, for SQL that does not list those. */
export function refusePicking({ firstPer, lastOffset }: Statement): void {
  const only = "works only in SQL that lists a stream's readings, through /v1/sql.";
  if (firstPer) {
    const instead = "Here write LAST(x) or ARG_MAX(x, y), with GROUP BY source.";
    throw new SqlError("sql_unsupported", `${firstPer.form} ${only} ${instead}`, firstPer.offset);
  }
  if (lastOffset === undefined) return;
  throw new SqlError("sql_unsupported", `A negative LIMIT ${only} Here write ORDER BY … DESC LIMIT 10.`, lastOffset);
}

/** Refuses what has a meaning only in SQL that is asked once. */
function refuseIfOnlyOnce(statement: Statement): void {
  refusePicking(statement);
  const { fill, across, clauses } = statement;
  if (across?.limit !== undefined) {
    const message =
      "This LIMIT counts rows across windows, which works only through /v1/sql. For so many rows of each window, " +
      "write WINDOW 5m in place of the bucket. For the newest results, read this query's /latest, or its /results with from=-1h.";
    throw new SqlError("sql_unsupported", message, clauses.find(({ name }) => name === "LIMIT")!.offset);
  }
  if (!fill) return;
  const message =
    "FILL works only in SQL that is asked once, through /v1/sql. Leave it out here, and read this query's results with fill=null, fill=previous, fill=linear or fill=0.";
  throw new SqlError("sql_unsupported", message, fill.offset);
}

const joinOfStreams = (form: string) =>
  `Every input of ${form} must be a query. To use a stream, first make a query of it with a WINDOW, and name that here.`;

function refuseQualifiers({ from, stars }: Statement): void {
  const qualified = from.alias ?? stars.find(({ qualifier }) => qualifier !== undefined);
  if (qualified) {
    const message = "A stream takes no alias or prefix, since a dotted name such as a.b is one of its fields.";
    throw new SqlError("sql_unsupported", message, qualified.offset);
  }
}
