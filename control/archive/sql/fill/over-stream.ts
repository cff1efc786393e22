import type { TimeSpan } from "../../../../core/archive/spans.ts";
import { closedThrough } from "../../../../core/protocol/metadata/directory.ts";
import { tuningOf } from "../../../../core/protocol/metadata/settings.ts";
import type { StepMeter } from "../../../../core/sql/cost.ts";
import { planFillOfSql } from "../../../../core/sql/fill/fill-plan.ts";
import { parseQuery } from "../../../../core/sql/parse/parse.ts";
import type { AggregatePlan } from "../../../../core/sql/plan/plan.ts";
import { spanOfWindows } from "../../../../core/windows/bounds.ts";
import { describeArchive } from "../../missing.ts";
import { type Reader, View } from "../../view.ts";
import { windowResults } from "../aggregates.ts";
import { type Answer, unnamed } from "../answer.ts";
import { askStream, permitted } from "../over-stream.ts";
import { timeBoundsOf, withoutBounds } from "../time-bounds.ts";
import { fillAnswer } from "./fill-answer.ts";

/** As `askStream`, for SQL with FILL. Every read has the token's fence, so it sees no other groups. */
export async function fillStream(
  reader: Reader,
  sql: string,
  range: TimeSpan,
  meter: StepMeter,
  nowMs: number,
): Promise<Answer> {
  const { caller, directory, credential } = reader;
  const plan = permitted(sql, credential).plan as AggregatePlan;
  const [{ conjuncts, maxGap }] = parseQuery(sql);
  const bounds = timeBoundsOf(conjuncts);
  const { missing } = await describeArchive(reader);
  const through = closedThrough(directory, caller.now());

  async function* unbounded(starts: TimeSpan) {
    const wider = permitted(withoutBounds(sql, bounds), credential);
    const span = spanOfWindows(plan.window, starts);
    const aggregation = {
      reader,
      view: await View.open(reader, span),
      sql: wider.sql,
      plan: wider.plan as AggregatePlan,
      meter,
    };
    yield* windowResults(aggregation, span, missing, { query: unnamed.query, closedThrough: through });
  }
  return fillAnswer(
    {
      plan: planFillOfSql(plan, new Map()),
      window: plan.window,
      bounds,
      maxGapMs: maxGap?.ms ?? tuningOf(directory.settings).maxGapMs,
      nowMs,
      ask: (starts) => askStream(reader, sql, starts, meter),
      unbounded,
      headingOf: (span) => ({
        closed: span.to <= through,
        complete: true,
        flags: missing.touches(span) ? ["started_midway"] : [],
      }),
    },
    range,
  );
}
