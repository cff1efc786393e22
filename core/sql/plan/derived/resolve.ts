import { limits } from "../../../protocol/limits.ts";
import { excerpt, invalid, SqlError } from "../../error.ts";
import { type AggregateCall, type Expression, indexOfName } from "../../parse/expression.ts";
import { literal, reference, substitute } from "../../parse/nodes.ts";
import type { SelectItem, Statement } from "../../parse/statement.ts";
import type { ColumnResolver } from "./column-resolver.ts";
import { isLag, resolveLag } from "./lag.ts";

// Turns the names of input columns into slots. What is left is bound as in a query over a stream.

export interface Item extends SelectItem {
  readonly written: Expression;
}

/** A name that does not resolve to one column is left alone if it is among `aliases`, and refused otherwise. */
export function resolve(expression: Expression, names: ColumnResolver, aliases: readonly string[] = []): Expression {
  return substitute(expression, (part) => {
    if (part.kind === "aggregate") return resolveAggregate(part, names);
    if (isLag(part)) return resolveLag(part, names);
    if (part.kind !== "reference") return undefined;
    if (!names.find(part.name) && indexOfName(aliases, part.name) >= 0) return part;
    return names.slot(names.require(part), part);
  });
}

function resolveAggregate(call: AggregateCall, names: ColumnResolver): AggregateCall {
  const { name, summary } = call.aggregate;
  if (summary.series && name !== "RATE") {
    const message =
      `${name} follows each source from one reading to the next, so it works only over a stream. Compute ` +
      `${name === "TIME_AVG" ? "INTEGRAL and DURATION" : "it"} in the query of the stream, and SUM here. ` +
      "For the step between two rows, use LAG.";
    throw new SqlError("sql_unsupported", message, call.offset);
  }
  const argument = call.star ? literal(true, call.offset) : resolve(call.argument, names);
  const type = call.aggregate.gives === "argument" ? argument.type : call.type;
  const [second, filter] = [call.second, call.filter].map((operand) => operand && resolve(operand, names));
  return { ...call, argument, second, filter, type };
}

/** The select list with its stars expanded. If `named`, it names the result's columns, so a star may not repeat one. */
export function resolveItems(statement: Statement, names: ColumnResolver, named: boolean): Item[] {
  const items: Item[] = [];
  const taken = () => items.map(({ name }) => name);
  for (let position = 0; position <= statement.items.length; position++) {
    for (const star of statement.stars.filter((each) => each.position === position)) {
      const { offset } = star;
      for (const column of names.expand(star)) {
        const { name } = column;
        if (named && taken().includes(name)) {
          const message = `* gives a second column called "${excerpt(name)}". List the columns, and rename one with AS.`;
          throw invalid(message, offset);
        }
        const expression = names.slot(column, { name: names.qualified(column), offset });
        items.push({ expression, written: reference(name, offset), name, bare: true, offset });
      }
      // One too many is enough for the caller to refuse.
      if (items.length > limits.columnsPerQueryMax) return items;
    }
    const item = statement.items[position];
    if (!item) break;
    const name = item.bare ? item.name.slice(names.find(item.name)?.prefix.length) : item.name;
    items.push({ ...item, name, written: item.expression, expression: resolve(item.expression, names, taken()) });
  }
  return items;
}

/** GROUP BY prefers an input's column to an output's name, and ORDER BY the reverse. */
export function resolveClauses(statement: Statement, items: Item[], names: ColumnResolver): Statement {
  const aliases = items.map(({ name }) => name);
  const positionOf = (written: Expression) =>
    written.kind === "reference" ? indexOfName(aliases, written.name) + 1 : 0;
  const groupBy = statement.groupBy.map((written) => {
    const selected = written.kind === "reference" && !names.find(written.name) && positionOf(written);
    return selected ? literal(selected, written.offset) : resolve(written, names);
  });
  const orderBy = statement.orderBy.map((ordering) =>
    positionOf(ordering.expression)
      ? ordering
      : { ...ordering, expression: resolve(ordering.expression, names, aliases) },
  );
  return {
    ...statement,
    items,
    groupBy,
    orderBy,
    having: statement.having && resolve(statement.having, names, aliases),
  };
}
