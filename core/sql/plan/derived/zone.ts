import { windowingOf } from "../../../windows/bounds.ts";
import { invalid } from "../../error.ts";
import { canonical } from "../../parse/canonical.ts";
import { expressionsOf, type Statement, type Table } from "../../parse/statement.ts";
import { inZone } from "../../rewrite/rewrite.ts";
import { planWindow } from "../window.ts";
import type { Shape } from "./plan.ts";

/** Gives SQL that states no zone that of its inputs. If theirs differ, it is refused where that would matter. */
export function withInputZone(
  statements: readonly Statement[],
  shapeOf: (table: Table) => Pick<Shape, "zone">,
): Statement[] {
  if (statements[0]!.timeZone) return [...statements];
  const zoneOf = (table: Table) => shapeOf(table).zone ?? "UTC";
  const tables = statements.flatMap(({ from, joins }) => [from, ...joins]);
  const zones = [...new Set(tables.map(zoneOf))];
  const [first] = tables as [Table];
  if (zones.length > 1 && statements.some((statement) => dependsOnZone(statement, zones))) {
    const odd = tables.find((table) => zoneOf(table) !== zoneOf(first))!;
    const message =
      `${first.name} is in the time zone ${zoneOf(first)}, and ${odd.name} in ${zoneOf(odd)}. ` +
      `Say which this query is in, as with TIME ZONE '${zoneOf(odd)}'.`;
    throw invalid(message, odd.offset);
  }
  if (zones.length > 1 || zones[0] === "UTC") return [...statements];
  return statements.map((statement) => inZone(statement, { name: zones[0]!, offset: first.offset }));
}

function dependsOnZone(statement: Statement, zones: readonly string[]): boolean {
  const meanings = zones.map((name) => {
    const zoned = inZone(statement, { name, offset: 0 });
    const window = zoned.window && windowingOf(planWindow(zoned.window, name));
    return JSON.stringify([window, expressionsOf(zoned).map((expression) => canonical(expression))]);
  });
  return new Set(meanings).size > 1;
}
