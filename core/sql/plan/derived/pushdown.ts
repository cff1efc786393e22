import { canonical } from "../../parse/canonical.ts";
import { childrenOf, type Expression } from "../../parse/expression.ts";
import { substitute } from "../../parse/nodes.ts";
import type { Conjunct } from "../../parse/statement.ts";
import { rowEvaluator } from "../row-filter.ts";
import type { Column, Equality, Term } from "./plan.ts";

// Predicate pushdown: finds the filters and join keys in the conjuncts of WHERE, ON and USING. These may pass more than
// the conjuncts do, since all are tested again at the end, but never less. `read` maps slots to columns.

export function filterOf(term: number, conjuncts: readonly Conjunct[], read: readonly Column[]): Term["filter"] {
  const own = conjuncts.filter(({ expression }) => {
    const slots = slotsIn(expression);
    return slots.length > 0 && slots.every((slot) => read[slot]!.term === term);
  });
  if (own.length === 0) return undefined;
  const byName = (part: Expression): Expression | undefined =>
    part.kind === "slot" ? { ...part, kind: "reference", name: read[part.index]!.name } : undefined;
  const spellings = new Set(own.map(({ expression }) => canonical(substitute(expression, byName))));
  const columns = read.map(({ name }) => name);
  const tests = own.map(({ expression }) => rowEvaluator(expression, columns));
  return {
    canonical: [...spellings].sort().join(" AND "),
    text: own.map(({ text }) => text).join(" AND "),
    passes: (row) => tests.every((test) => test(row) === true),
  };
}

/** The sets of columns that the conjuncts make equal across terms. */
export function equalColumns(conjuncts: readonly Conjunct[], read: readonly Column[]): Column[][] {
  let sets: Column[][] = [];
  for (const { expression } of conjuncts) {
    const [left, right] = equatedPair(expression, read) ?? [];
    if (!left || !right) continue;
    const touched = sets.filter((set) => set.includes(left) || set.includes(right));
    sets = [...sets.filter((set) => !touched.includes(set)), [...new Set([...touched.flat(), left, right])]];
  }
  return sets;
}

/** The columns of two terms that a condition equates, if they can be matched by value. */
export function equatedPair(condition: Expression, read: readonly Column[]): [Column, Column] | undefined {
  if (condition.kind !== "call" || condition.name !== "=") return undefined;
  const [left, right] = condition.operands.map((part) => (part.kind === "slot" ? read[part.index] : undefined));
  if (!left || !right || left.term === right.term) return undefined;
  return matchable(left, right) && matchable(right, left) ? [left, right] : undefined;
}

export function equalityOf(columns: readonly Column[]): Equality {
  return {
    columns: columns.map(({ term, name }) => ({ term, column: name })).sort((left, right) => left.term - right.term),
    asText: columns.filter(({ type }) => type !== "source").length <= 1,
  };
}

export function slotsIn(expression: Expression): number[] {
  return expression.kind === "slot" ? [expression.index] : childrenOf(expression).flatMap(slotsIn);
}

/** A time also equals the ISO text that spells it, which a match by value would miss. */
function matchable(column: Column, other: Column): boolean {
  if (column.type === "timestamp") return false;
  return column.term >= 0 && (column.type !== "time" || other.type === "time" || other.type === "number");
}
