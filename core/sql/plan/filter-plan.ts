import type { Batch } from "../../batch/batch.ts";
import { isBuiltIn } from "../../protocol/data/reading.ts";
import { formatTime } from "../../protocol/time.ts";
import { CostEstimator } from "../cost.ts";
import { invalid } from "../error.ts";
import { Scope } from "../evaluate/cursor.ts";
import { finite } from "../evaluate/operations/operation.ts";
import { canonical } from "../parse/canonical.ts";
import { refuseAggregates } from "../parse/resolve-call.ts";
import { isSetting, type SelectItem, type Statement } from "../parse/statement.ts";
import { type FilterPlan, type Row, setColumn } from "./plan.ts";
import { warningsFor } from "./warnings.ts";

export function planFilter(statement: Statement): Omit<FilterPlan, "from" | "fromLine" | "fromColumn"> {
  for (const { expression } of statement.items)
    refuseAggregates(expression, "without a window. Add one, such as WINDOW 1m");
  const needsWindow = statement.clauses.find(({ name }) => name !== "WHERE" && !isSetting(name));
  if (needsWindow) {
    const message = `${needsWindow.name} needs a window, since a stream has no end. Add one, such as WINDOW 1m.`;
    throw invalid(message, needsWindow.offset);
  }

  const { where } = statement;
  const allFields = statement.stars.length > 0;
  const items = statement.items.filter(addsColumn);
  const scope = new Scope();
  const condition = where && scope.formula(where);
  const projections = items.map(({ name, expression }) => ({ name, formula: scope.formula(expression) }));
  const expressions = items.map(({ expression }) => expression);
  const row = new CostEstimator().steps("SELECT", allFields ? 150 : 50);
  for (const { name, expression } of items) row.column(name, expression);

  const matching = (batch: Batch, rows: Uint16Array) => scope.open(batch).filter(condition, rows);
  function project(batch: Batch, rows: ArrayLike<number>): Row[] {
    const cursor = scope.open(batch);
    return Array.from(rows, (row) => {
      const reading: Row = { source: batch.source(row), time: formatTime(batch.times[row]!) };
      if (allFields) for (const [name, value] of batch.entries(row)) setColumn(reading, name, value);
      for (const { name, formula } of projections) setColumn(reading, name, finite(cursor.value(formula, row)));
      return reading;
    });
  }

  return {
    kind: "filter",
    where,
    canonical: JSON.stringify({
      from: statement.from.name,
      allFields,
      select: items.map(({ name, expression }) => [name, canonical(expression)]),
      where: where && canonical(where),
    }),
    cost: {
      where: new CostEstimator().expressions("WHERE", [where]).cost,
      fold: new CostEstimator().cost,
      group: 0,
      row: row.cost,
    },
    longCharacters: (batch, rows) => scope.longCharacters(batch, rows),
    warnings: (fields) => warningsFor({ values: expressions, conditions: { WHERE: where } }, fields),
    select: (batch, rows) => project(batch, matching(batch, rows)),
    matching,
    project,
  };
}

/** Every reading goes out with `source` and `time`: selecting them adds nothing, and nothing else may take their names. */
function addsColumn({ name, expression, offset }: SelectItem): boolean {
  if (!isBuiltIn(name)) return true;
  if (expression.kind === "reference" && expression.name === name.toLowerCase()) return false;
  throw invalid(`Every reading has its own ${name.toLowerCase()}. Choose another name.`, offset);
}
