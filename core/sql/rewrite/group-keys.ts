import { nearestRank } from "../../aggregates/built-in/quantiles.ts";
import { invalid, SqlError } from "../error.ts";
import { canonicalInAnyCase } from "../parse/canonical.ts";
import { type Expression, find, findAggregate, indexOfName, subexpressionsOf } from "../parse/expression.ts";
import { literal } from "../parse/nodes.ts";
import { expressionsOf, type SelectItem, type Statement } from "../parse/statement.ts";
import { isGrouped, resolveKey } from "../plan/grouping.ts";

/* The ways in which other systems let a query leave its group keys unsaid. */

const positionOf = (index: number, { expression }: SelectItem) => literal(index + 1, expression.offset);

/** The positions of the columns that are made of a reading's fields, and so must be keys if the query aggregates. */
export function unaggregated({ items }: Statement): Expression[] {
  return items.flatMap((item, index) => {
    const aliases = items.slice(0, index).flatMap(({ name, bare }) => (bare ? [] : [name]));
    const readsField = (part: Expression) => part.kind === "reference" && indexOfName(aliases, part.name) < 0;
    return !findAggregate(item.expression) && find(item.expression, readsField) ? [positionOf(index, item)] : [];
  });
}

const isAll = (part: Expression | undefined) => part?.kind === "reference" && /(^|\.)all$/i.test(part.name);

/** DuckDB's GROUP BY ALL and ORDER BY ALL. Wherever `all` can be a field or an alias, it is. */
export function expandAll(statement: Statement): Statement {
  const { items, groupBy, orderBy, stars } = statement;
  if (stars.length > 0 || items.some(({ name, expression }) => /^all$/i.test(name) || find(expression, isAll)))
    return statement;
  const keys = groupBy.length === 1 && isAll(groupBy[0]) ? unaggregated(statement) : [];
  const expanded = keys.length > 0 ? { ...statement, groupBy: keys } : statement;
  const [ordering] = orderBy;
  if (orderBy.length !== 1 || !isAll(ordering!.expression) || expanded.groupBy.some(isAll) || !isGrouped(statement))
    return expanded;
  const orderable = [...items.entries()].filter(([, { expression }]) => expression.type !== "list");
  return {
    ...expanded,
    orderBy: orderable.map(([index, item]) => ({ ...ordering!, expression: positionOf(index, item) })),
  };
}

/** SELECT DISTINCT groups by every column. The rows of a query that selects all its keys are distinct already. */
export function expandDistinct(statement: Statement): Statement {
  const { distinctOffset: offset, items, stars, groupBy, clauses } = statement;
  if (offset === undefined) return statement;
  if (stars.length > 0) throw invalid("SELECT DISTINCT needs its columns listed, in place of *.", offset);
  if (groupBy.length > 0 || expressionsOf(statement).some(findAggregate)) {
    if (unselectedKeys(statement).length === 0) return statement;
    throw new SqlError("sql_unsupported", "Select every key of GROUP BY, or leave out DISTINCT.", offset);
  }
  const keys = unaggregated(statement);
  return {
    ...statement,
    groupBy: keys.length > 0 ? keys : [positionOf(0, items[0]!)],
    clauses: [...clauses, { name: "DISTINCT", offset }],
  };
}

export function unselectedKeys({ groupBy, items }: Statement): Expression[] {
  const selected = new Set(items.map(({ expression }) => canonicalInAnyCase(expression)));
  return groupBy.map((key) => resolveKey(key, items)).filter((key) => !selected.has(canonicalInAnyCase(key)));
}

/** InfluxQL gives each series with its tags, selected or not. They go last, so that positions keep their meaning. */
export function withKeysSelected(statement: Statement): Statement {
  const { items } = statement;
  const names = items.map(({ name }) => name);
  const added = unselectedKeys(statement).flatMap((key): SelectItem[] => {
    if (key.kind !== "reference" || names.includes(key.name)) return [];
    names.push(key.name);
    return [{ expression: key, name: key.name, bare: true, offset: key.offset }];
  });
  return { ...statement, items: [...items, ...added] };
}

const selectors = ["MIN", "MAX", "FIRST", "LAST", "PERCENTILE", "TOP_K"];

/** QuestDB groups by the columns that are not aggregates. Only for SQL that is asked once of a stream. */
export function withImpliedKeys(statement: Statement): Statement {
  const { items, groupBy, window } = statement;
  const calls = items
    .flatMap(({ expression }) => subexpressionsOf(expression))
    .filter((part) => part.kind === "aggregate");
  const keys = groupBy.length > 0 || window || calls.length === 0 ? [] : unaggregated(statement);
  if (keys.length === 0) return statement;
  if (calls.length === 1 && selectors.includes(calls[0]!.aggregate.name)) {
    const message =
      `Beside one ${calls[0]!.aggregate.name}, this is a group key in QuestDB and the chosen reading's value in InfluxQL. ` +
      "For a row of each, add it to GROUP BY. For the one reading, write ARG_MAX(source, x) and ARG_MAX(time, x), or " +
      "SELECT * … ORDER BY x DESC LIMIT 1.";
    throw invalid(message, keys[0]!.offset);
  }
  return { ...statement, groupBy: keys };
}

/** A percentile out of 100 is taken only from SQL that is plainly InfluxQL, since elsewhere it is a slip. */
export function refusePercents(statement: Statement): void {
  for (const expression of expressionsOf(statement)) checkNoPercent(expression);
}

export function checkNoPercent(expression: Expression): void {
  const found = find(expression, (part) => part.kind === "aggregate" && part.aggregate === nearestRank);
  if (found?.kind !== "aggregate") return;
  const message = `The second argument of PERCENTILE must be a number from 0 to 1, such as ${found.parameter / 100}.`;
  throw invalid(message, found.parameterOffset!);
}
