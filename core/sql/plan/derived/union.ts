import { invalid } from "../../error.ts";
import { rowOf } from "../../evaluate/finish.ts";
import { sorter } from "../../evaluate/sort.ts";
import type { Ordering, Statement } from "../../parse/statement.ts";
import { checkColumnCounts } from "../column-checks.ts";
import { bindOrderBy } from "../grouping.ts";
import { type AggregatePlan, getColumn, type Row } from "../plan.ts";
import { bindToOutputs } from "../row-filter.ts";
import type { Select } from "./select.ts";

/** The SELECTs of a UNION ALL without the last one's ORDER BY and LIMIT, which apply to the whole union. */
export function branchesOf(statements: readonly Statement[]): Statement[] {
  const early = statements
    .slice(0, -1)
    .flatMap(({ clauses }) => clauses)
    .find(({ name }) => name === "ORDER BY" || name === "LIMIT");
  if (early) {
    const message = `${early.name} applies to the whole UNION ALL, so it goes after the last SELECT. To apply it to one, make that a query.`;
    throw invalid(message, early.offset);
  }
  checkColumnCounts(statements.at(-1)!);
  return statements.map((statement) => ({ ...statement, orderBy: [], limit: undefined }));
}

export function checkWidths(selects: readonly Select[]): void {
  const widths = selects.map(({ items }) => items.length);
  const odd = widths.findIndex((width) => width !== widths[0]);
  if (odd < 0) return;
  const message = `Every SELECT of a UNION ALL needs as many columns: the first has ${widths[0]}, and this one ${widths[odd]}.`;
  throw invalid(message, selects[odd]!.items[0]!.offset);
}

/** ORDER BY and LIMIT over the rows of all the SELECTs. Ties go by the columns at `tiePositions`. */
export function planUnion(
  last: Statement,
  first: Select,
  plan: Pick<AggregatePlan, "columns" | "outputs">,
  tiePositions: readonly number[],
): { orderBy: Ordering[]; arrange(rows: readonly Row[]): Row[] } {
  const { columns, outputs } = plan;
  const orderBy = bindOrderBy(
    last.orderBy,
    first.items,
    (written) => bindToOutputs(written, plan),
    (index, offset) => ({ kind: "slot", index, type: outputs[index]!.type, offset }),
  );
  const sort = sorter(orderBy, last.limit, tiePositions);
  const frameOf = (row: Row) => columns.map((name) => getColumn(row, name));
  return { orderBy, arrange: (rows) => sort(rows.map(frameOf)).map((frame) => rowOf(frame, columns)) };
}
