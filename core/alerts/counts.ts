import { getOrCreate } from "../lists.ts";
import { evaluator } from "../sql/evaluate/evaluate.ts";
import { finite } from "../sql/evaluate/operations/operation.ts";
import type { AggregateCall, Expression } from "../sql/parse/expression.ts";
import type { Grouping } from "../sql/plan/grouping.ts";
import type { Json } from "../sql/plan/plan.ts";
import { bindQuery, type Definitions } from "./bound-query.ts";

/** A column that is computed from counts, so that it has a value even for a group with no readings. */
export interface CountColumn {
  name: string;
  /** Its value with no readings, and with very many. */
  none: Json;
  many: Json;
}

const amounts = { none: 0, many: 1e12 } as const;
type Amount = keyof typeof amounts;

/** These aggregates of a count are counts too. */
const keepsCounts = ["SUM", "AVG", "MIN", "MAX", "FIRST", "LAST"];

/** A query's count columns. `known` remembers those of queries that several others read. */
export function countColumnsOf(
  query: string,
  definitions: Definitions,
  known = new Map<string, CountColumn[]>(),
): CountColumn[] {
  return getOrCreate(known, query, () => {
    const definition = definitions.get(query);
    if (!definition) return [];
    const bound = bindQuery(definition);
    // A union's columns are named by its first SELECT, which stands for the others here too.
    const select = bound.kind === "derived" ? bound.selects[0]! : undefined;
    const inputCountOf = (part: Expression) => {
      const column = part.kind === "slot" ? select?.read[part.index] : undefined;
      const input = column && select?.branch.terms[column.term]?.input;
      return input ? countColumnsOf(input, definitions, known).find(({ name }) => name === column.name) : undefined;
    };
    const outputsWith = (amount: Amount) =>
      outputsOf(
        bound.kind === "stream" ? bound.grouping : select!.grouping,
        amount,
        (part) => inputCountOf(part)?.[amount] ?? null,
      );
    const [none, many] = [outputsWith("none"), outputsWith("many")];
    const columns = bound.columns.map((name, position) => ({ name, none: none[position]!, many: many[position]! }));
    return columns.filter(
      (column) => column.none !== null && JSON.stringify(column.none) !== JSON.stringify(column.many),
    );
  });
}

/**
 * A group's outputs if all its counts have that amount, and all else is NULL. `inputOf` gives an input column's value.
 */
function outputsOf({ keys, calls, outputs }: Grouping, amount: Amount, inputOf: (part: Expression) => Json): Json[] {
  const resultOf = ({ aggregate: { name }, argument }: AggregateCall) =>
    name === "COUNT" ? amounts[amount] : keepsCounts.includes(name) ? inputOf(argument) : null;
  const frame: Json[] = [...keys.map(inputOf), ...calls.map(resultOf)];
  for (const output of outputs) frame.push(finite(evaluator(output)(frame)));
  return frame.slice(keys.length + calls.length);
}
