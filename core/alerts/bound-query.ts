import type { DerivedSql } from "../protocol/metadata/directory.ts";
import { type AggregateCall, type Expression, subexpressionsOf } from "../sql/parse/expression.ts";
import { parseQuery } from "../sql/parse/parse.ts";
import { bindSelect, type Select } from "../sql/plan/derived/select.ts";
import { branchesOf } from "../sql/plan/derived/union.ts";
import { bindGrouping, type Grouping } from "../sql/plan/grouping.ts";

/** The definitions of a query and of all that it reads, directly or not, by name. */
export type Definitions = ReadonlyMap<string, DerivedSql>;

/** A stored query with its names bound, for finding out where its columns come from. */
export type BoundQuery = { columns: string[]; limited: boolean } & (
  | { kind: "stream"; grouping: Grouping }
  | { kind: "derived"; selects: Select[] }
);

export function bindQuery({ sql, inputs }: DerivedSql): BoundQuery {
  const statements = parseQuery(sql);
  const limited = statements.at(-1)!.limit !== undefined;
  if (inputs.length === 0) {
    const [statement] = statements;
    return {
      kind: "stream",
      columns: statement.items.map(({ name }) => name),
      limited,
      grouping: bindGrouping(statement),
    };
  }
  const selects = (statements.length > 1 ? branchesOf(statements) : statements).map((statement) => {
    const tables = [statement.from, ...statement.joins];
    return bindSelect(
      statement,
      tables.map((table) => inputs.find(({ name }) => name === table.name)!.shape),
    );
  });
  return { kind: "derived", columns: selects[0]!.items.map(({ name }) => name), limited, selects };
}

/** The group keys and the aggregates from which some outputs are computed. */
export function ingredientsOf({ keys, calls, outputs }: Grouping, positions: readonly number[]) {
  const firstOutput = keys.length + calls.length;
  const slots = new Set(positions.map((position) => firstOutput + position));
  // A set's iterator goes on to the items that are added meanwhile.
  for (const slot of slots) {
    for (const part of slot < firstOutput ? [] : subexpressionsOf(outputs[slot - firstOutput]!))
      if (part.kind === "slot") slots.add(part.index);
  }
  const used: { keys: Expression[]; calls: AggregateCall[] } = {
    keys: keys.filter((_, index) => slots.has(index)),
    calls: calls.filter((_, index) => slots.has(keys.length + index)),
  };
  return used;
}
