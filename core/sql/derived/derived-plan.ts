import { canonical, spellOrderBy } from "../canonical.ts";
import { SqlError } from "../error.ts";
import { evaluator } from "../evaluate.ts";
import { commonType } from "../operation.ts";
import type { Finished, Row } from "../plan.ts";
import type { Statement, Table } from "../statement.ts";
import { suggest } from "../suggest.ts";
import { type Collector, TupleFrame } from "./frame.ts";
import { grouper } from "./grouper.ts";
import { commonKeys } from "./keys.ts";
import { mapper } from "./mapper.ts";
import type { DerivedPlan, Shape } from "./plan.ts";
import { bindSelect, type Select } from "./select.ts";
import { describe } from "./shape.ts";
import { branchesOf, checkWidths, planUnion } from "./union.ts";
import { inputWindowOf, rollUpOf } from "./windows.ts";

export function planDerived(statements: readonly Statement[], shapes: ReadonlyMap<string, Shape>): DerivedPlan {
  const shapeOf = ({ name, offset }: Table): Shape => {
    const shape = shapes.get(name);
    if (shape) return shape;
    throw new SqlError("sql_invalid", `There is no query "${name}".${suggest(name, shapes.keys())}`, offset);
  };
  const inputWindow = inputWindowOf(statements, shapeOf);
  const rollUp = rollUpOf(statements, inputWindow);
  const isUnion = statements.length > 1;
  const last = statements.at(-1)!;
  const selects = (isUnion ? branchesOf(statements) : statements).map((statement) =>
    bindSelect(statement, [statement.from, ...statement.joins].map(shapeOf)),
  );
  checkWidths(selects);

  const first = selects[0]!;
  const columns = first.items.map(({ name }) => name);
  const outputs = first.items.map(({ written }, position) => ({
    written,
    type: commonType(selects.map(({ grouping }) => grouping.outputs[position]!)),
  }));
  const keys = commonKeys(selects);
  const shape = describe({ columns, outputs }, rollUp ?? inputWindow, keys.positions, keys.complete);

  const tiePositions = [...new Set([...keys.positions, ...columns.keys()])];
  const union = isUnion ? planUnion(last, first, { columns, outputs }, tiePositions) : undefined;
  const limit = union ? undefined : last.limit;
  const keepsOrder = isUnion || (last.joins.length === 0 && last.orderBy.length === 0);
  const collectors = selects.map((select) =>
    select.groups ? grouper(select, columns, limit) : mapper(select, columns, limit, keepsOrder ? [] : tiePositions),
  );

  return {
    kind: "derived",
    canonical: JSON.stringify({
      selects: selects.map(spellSelect),
      columns,
      window: rollUp && shape.window,
      orderBy: spellOrderBy(union?.orderBy ?? first.grouping.orderBy),
      limit: last.limit,
    }),
    columns,
    outputs,
    shape,
    inputWindow,
    rollsUp: rollUp !== undefined,
    branches: selects.map(({ branch }) => branch),
    uses: usesOf(selects),
    finish: runner(selects, collectors, union?.arrange),
  };
}

function runner(
  selects: readonly Select[],
  collectors: readonly ((groupsMax: number) => Collector)[],
  arrange: ((rows: readonly Row[]) => Row[]) | undefined,
): DerivedPlan["finish"] {
  const tests = selects.map(({ conjuncts }) => conjuncts.map(({ expression }) => evaluator(expression)));
  return (spans, groupsMax) => {
    const open = collectors.map((make) => make(groupsMax));
    let readingCount = 0;
    for (const { start, branches } of spans) {
      for (const [index, tuples] of branches.entries()) {
        const frame = new TupleFrame(selects[index]!.read, start);
        for (const tuple of tuples) {
          frame.tuple = tuple;
          if (!tests[index]!.every((test) => test(frame) === true)) continue;
          readingCount++;
          open[index]!.add(frame);
        }
      }
    }
    const parts = open.map((collector) => collector.finish());
    const rows = parts.flatMap((part) => part.rows);
    const finished: Finished = { rows: arrange?.(rows) ?? rows, readingCount };
    // The overflows of two SELECTs hold different aggregates, so they cannot be made one.
    const other = parts.find((part) => part.other)?.other;
    return other ? { ...finished, other } : finished;
  };
}

/** Aliases of inputs and the letter case of columns are gone by now, so they make no difference. */
function spellSelect({ branch, read, conjuncts, groups, grouping }: Select) {
  const { keys, calls, outputs, having } = grouping;
  return {
    from: branch.terms.map(({ input }) => input),
    read: read.map(({ term, name, type }) => [term, name, type]),
    where: conjuncts.map(({ expression }) => canonical(expression)),
    groupBy: groups && keys.map((key) => canonical(key)),
    calls: calls.map((call) => canonical(call)),
    select: outputs.map((output) => canonical(output)),
    having: having && canonical(having),
  };
}

function usesOf(selects: readonly Select[]): Map<string, string[]> {
  const uses = new Map<string, string[]>();
  for (const { branch, read } of selects) {
    for (const [term, { input }] of branch.terms.entries()) {
      const names = read.filter((column) => column.term === term).map(({ name }) => name);
      uses.set(input, [...new Set([...(uses.get(input) ?? []), ...names])]);
    }
  }
  return uses;
}
