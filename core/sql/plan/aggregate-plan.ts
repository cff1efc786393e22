import { groupingCost } from "../cost.ts";
import { Scope } from "../evaluate/cursor.ts";
import { finisher } from "../evaluate/finish.ts";
import { beforeFill } from "../fill/widen.ts";
import { canonical, canonicalOrderBy } from "../parse/canonical.ts";
import type { Statement } from "../parse/statement.ts";
import { refuseStars } from "./column-checks.ts";
import { bindGrouping, keyPositions } from "./grouping.ts";
import { operandsOf } from "./measure.ts";
import type { AggregatePlan, Window } from "./plan.ts";
import { warningsFor } from "./warnings.ts";

export function planAggregate(
  statement: Statement,
  window: Window,
): Omit<AggregatePlan, "from" | "fromLine" | "fromColumn"> {
  const { items, where, limit } = statement;
  const zone = statement.window?.zone ?? statement.timeZone?.name;
  refuseStars(statement);
  const grouping = bindGrouping(statement);
  const { keys, calls, measures, outputs, having, orderBy } = grouping;
  const columns = items.map(({ name }) => name);

  // Compile these now to refuse any bad constant. Folds compile them again later, when it is too late to refuse.
  const trial = new Scope();
  for (const expression of [where, ...keys, ...operandsOf(measures)]) {
    if (expression) trial.formula(expression);
  }

  const foldKey = [
    `PANE ${window.paneMs}`,
    window.calendar ? ` ON ${JSON.stringify(window.calendar)}` : "",
    where ? ` WHERE ${canonical(where)}` : "",
    keys.length > 0 ? ` GROUP BY ${keys.map((key) => canonical(key)).join(", ")}` : "",
  ].join("");
  const values = [...keys, ...calls, ...outputs, ...orderBy.map(({ expression }) => expression)];
  const cost = groupingCost([where], grouping, columns);
  const made = beforeFill(statement, grouping, columns);

  return {
    kind: "aggregate",
    canonical: JSON.stringify({
      from: statement.from.name,
      foldKey,
      window: [window.lengthMs, window.everyMs],
      calls: calls.map((call) => canonical(call)),
      select: outputs.map((output, index) => [columns[index], canonical(output)]),
      having: having && canonical(having),
      orderBy: canonicalOrderBy(orderBy),
      limit,
      zone: zone === "UTC" ? undefined : zone,
      maxGapMs: statement.maxGap?.ms,
      fill: statement.fill?.with,
    }),
    cost,
    longCharacters: (batch, rows) => trial.longCharacters(batch, rows),
    warnings: (fields) => warningsFor({ values, conditions: { WHERE: where, HAVING: having } }, fields),
    window,
    zone,
    columns,
    outputs: outputs.map(({ type }, index) => ({ written: items[index]!.expression, type })),
    foldKey,
    where,
    groupBy: keys,
    keyPositions: keyPositions(grouping),
    limit,
    fill: statement.fill?.with,
    measures,
    grouping,
    finish: finisher(made.grouping, made.columns, made.limit, cost.row),
  };
}
