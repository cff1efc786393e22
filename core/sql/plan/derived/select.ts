import { call } from "../../parse/nodes.ts";
import { refuseAggregates } from "../../parse/resolve-call.ts";
import type { Conjunct, Statement } from "../../parse/statement.ts";
import { checkColumnCounts, checkColumns, refuseStars } from "../column-checks.ts";
import { bindGrouping, isGrouped } from "../grouping.ts";
import { ColumnResolver } from "./column-resolver.ts";
import { type Keys, keysOfGroups, keysOfTuples } from "./keys.ts";
import { checkLags, planLag } from "./lag.ts";
import { leftMatchOf, pairsOf } from "./left-join.ts";
import type { BoundSelect, Lag, Shape, Term } from "./plan.ts";
import { equalColumns, equalityOf, filterOf } from "./pushdown.ts";
import { type Item, resolve, resolveClauses, resolveItems } from "./resolve.ts";

/** With what only the compiler needs. */
export interface Select extends BoundSelect {
  /** The conditions of LEFT JOINs, by the term on the right. */
  readonly matches: ReadonlyMap<number, readonly Conjunct[]>;
  readonly lag: Lag | undefined;
  readonly items: readonly Item[];
  /** The slot that gives aggregates a row's source. */
  readonly sourceSlot: number | undefined;
  readonly keys: Keys;
}

/** `shapes` has one for each term. */
export function bindSelect(statement: Statement, shapes: readonly Shape[]): Select {
  const names = new ColumnResolver();
  const { read } = names;
  const { conjuncts, matches } = bindFrom(statement, shapes, names);
  checkLags(statement, shapes[0]!, names);
  if (statement.window) refuseStars(statement);
  checkColumnCounts(statement);
  const named = statement.unionOffset === undefined;
  const items = resolveItems(statement, names, named);
  (named ? checkColumns : checkColumnCounts)({ ...statement, items });
  const resolved = resolveClauses(statement, items, names);

  const groups = isGrouped(statement);
  const groupBy = groups ? resolved.groupBy : read.map((column) => names.slot(column, { ...column, offset: 0 }));
  const grouping = bindGrouping({ ...resolved, groupBy });
  // A key is worked out before any output, so it cannot read one by its alias.
  for (const key of grouping.keys) resolve(key, names);

  const source = grouping.calls.some(({ aggregate }) => aggregate.summary.readsSource)
    ? names.columns.find(({ name }) => name.toLowerCase() === "source")
    : undefined;
  const sourceSlot = source && names.slot(source, { ...source, offset: 0 }).index;

  const equal = equalColumns(conjuncts, read);
  const lag = planLag(read, shapes[0]!);
  const terms = [statement.from, ...statement.joins].map(({ name }, term): Term => {
    const on = matches.get(term);
    // LAG sees the rows that WHERE drops, so those must be sent too.
    const filter = lag ? undefined : filterOf(term, on ?? conjuncts, read);
    return { input: name, ...(filter && { filter }), ...(on && { match: leftMatchOf(term, on, read) }) };
  });
  const matched = [...matches].flatMap(([term, on]) => pairsOf(term, on, read));
  const keys = groups ? keysOfGroups(grouping) : keysOfTuples(grouping, names, shapes, equal, matched);
  const branch = { terms, equalities: equal.map(equalityOf) };
  return { branch, read, conjuncts, matches, lag, items, groups, grouping, sourceSlot, keys };
}

/** Adds the terms to `names`, and returns the conditions that a tuple must meet, and those by which LEFT JOINs match. */
function bindFrom(statement: Statement, shapes: readonly Shape[], names: ColumnResolver) {
  const conjuncts: Conjunct[] = [];
  const matches = new Map<number, Conjunct[]>();
  const demand = (written: readonly Conjunct[], place: string, list: Conjunct[]) => {
    for (const { expression, text } of written) {
      refuseAggregates(expression, `in ${place}, which sees one row at a time. Use HAVING`);
      list.push({ expression: resolve(expression, names), text });
    }
  };
  names.add(statement.from, shapes[0]!);
  for (const [index, join] of statement.joins.entries()) {
    names.add(join, shapes[index + 1]!);
    if (join.left) matches.set(index + 1, []);
    const list = matches.get(index + 1) ?? conjuncts;
    for (const written of join.using) {
      const sides = names.merge(written).map((column) => names.slot(column, written));
      list.push({ expression: call("=", sides, written.offset), text: `USING (${written.name})` });
    }
    demand(join.on, "ON", list);
  }
  demand(statement.conjuncts, "WHERE", conjuncts);
  return { conjuncts, matches };
}
