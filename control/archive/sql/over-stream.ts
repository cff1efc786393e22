import { Failure } from "../../../cluster/errors.ts";
import { pruned } from "../../../core/archive/pruning.ts";
import { allTime, type TimeSpan } from "../../../core/archive/spans.ts";
import type { Credential } from "../../../core/protocol/metadata/tokens.ts";
import { hasSeries } from "../../../core/series/forms.ts";
import { fallingWarnings, type Moves, mostlyFalling } from "../../../core/series/moves.ts";
import { allowanceOf, whyRefused } from "../../../core/sql/allowance.ts";
import type { StepMeter } from "../../../core/sql/cost.ts";
import { fencedSql } from "../../../core/sql/fence.ts";
import { compileOnce, type OncePlan } from "../../../core/sql/once.ts";
import { spanOfWindows } from "../../../core/windows/bounds.ts";
import { orFailure, requireAffordable } from "../../queries/plans.ts";
import { describeArchive } from "../missing.ts";
import { type Reader, View } from "../view.ts";
import { planWarnings } from "../warnings.ts";
import { aggregateWhole, aggregateWindows } from "./aggregates.ts";
import { type Answer, rowsOf } from "./answer.ts";
import { pickReadings } from "./picking.ts";

/** Answers SQL over a stream's stored readings. */
export async function askStream(reader: Reader, written: string, range: TimeSpan, meter: StepMeter): Promise<Answer> {
  const { sql, plan } = permitted(written, reader.credential);
  const isWindowed = plan.kind === "aggregate" && !plan.whole;
  const covered = isWindowed ? spanOfWindows(plan.window, range) : range;
  const { span } = pruned({ span: covered }, plan.where);
  // The readings next to a series' first and last may lie at any distance.
  const awaited = plan.kind === "aggregate" && hasSeries(plan) ? allTime : span;
  const [view, { tally, missing }] = await Promise.all([View.open(reader, span, 0, awaited), describeArchive(reader)]);
  const moves: Moves = {};
  const flags = missing.touches(span) ? ["started_midway" as const] : [];

  async function evaluate() {
    if (plan.kind === "filter") return rowsOf({ rows: await pickReadings(view, plan, meter), readingCount: 0 }, flags);
    const aggregation = { reader, view, sql, plan, meter, moves };
    if (plan.whole) return rowsOf(await aggregateWhole(aggregation), flags);
    return { results: await aggregateWindows(aggregation, covered, missing) };
  }
  const output = await evaluate();
  const warnings = [...missing.warnings(span), ...(await planWarnings(reader, plan, tally))];
  if (plan.kind === "aggregate") warnings.push(...fallingWarnings(plan, mostlyFalling(moves)));
  // After a star, readings differ in their fields.
  const names = "rows" in output && plan.kind === "filter" && !plan.fields ? output.rows.flatMap(Object.keys) : [];
  const columns = [...new Set([...plan.columns, ...names])];
  return { columns, ...output, complete: view.complete, scanned: view.scanned, warnings };
}

/** The SQL to run, with the token's fence added. Mistakes are found before that, so that their places are the user's. */
export function permitted(written: string, credential: Credential | undefined): { sql: string; plan: OncePlan } {
  let [sql, plan] = [written, orFailure(compileOnce(written))];
  if (credential?.where !== undefined) {
    sql = orFailure(fencedSql(written, credential.where));
    const fenced = compileOnce(sql);
    if (!fenced.ok) throw new Failure(400, fenced.code, `With this token's "where" added: ${fenced.message}`);
    plan = fenced.value;
  }
  requireAffordable(whyRefused(plan.cost, allowanceOf(credential?.id)));
  return { sql, plan };
}
