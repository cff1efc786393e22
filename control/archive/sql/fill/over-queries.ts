import type { TimeSpan } from "../../../../core/archive/spans.ts";
import type { StepMeter } from "../../../../core/sql/cost.ts";
import { planFillOfSql } from "../../../../core/sql/fill/fill-plan.ts";
import { parseQuery } from "../../../../core/sql/parse/parse.ts";
import { firstEndingAfter, spanOfWindows } from "../../../../core/windows/bounds.ts";
import { fanOut } from "../../../../runtime/calls.ts";
import type { Caller } from "../../../../runtime/port.ts";
import type { BoundSql } from "../../../queries/binding.ts";
import type { Answer } from "../answer.ts";
import { coverageOf } from "../coverage.ts";
import { Histories } from "../histories.ts";
import { askQueries, onceOverQueries, rolledUp } from "../over-queries.ts";
import { QueryStates, shortestMaxGapOf } from "../query-states.ts";
import { startBoundsOf, withoutBounds } from "../time-bounds.ts";
import { fillAnswer } from "./fill-answer.ts";
import { onTheirWay } from "./on-their-way.ts";

/** As `askQueries`, for SQL with FILL. */
export async function fillQueries(
  caller: Caller,
  bound: BoundSql & { sql: string },
  range: TimeSpan,
  meter: StepMeter,
  nowMs: number,
): Promise<Answer> {
  const plan = onceOverQueries(bound);
  const { window } = plan.shape;
  const queries = bound.entries.map(({ entry }) => entry);
  const states = new QueryStates(caller, queries);
  const inputs = await states.of(queries);
  const awaited = await fanOut(queries, async (query) => onTheirWay(caller, query, await states.stateOf(query.name)));
  const coverages = await fanOut(queries, (query) => coverageOf(caller, query));
  const bounds = startBoundsOf(plan.selects[0]!);
  const through = firstEndingAfter(plan.inputWindow, inputs.through);

  async function* unbounded(starts: TimeSpan) {
    const wider = onceOverQueries({ ...bound, sql: withoutBounds(bound.sql, bounds) });
    const histories = new Histories(caller, wider, queries, meter);
    for await (const { json } of rolledUp(wider, histories, spanOfWindows(window, starts), meter)) yield json;
  }
  return fillAnswer(
    {
      plan: planFillOfSql(plan, inputs.traits),
      window,
      bounds,
      maxGapMs: parseQuery(bound.sql)[0].maxGap?.ms ?? shortestMaxGapOf(inputs.streams),
      nowMs,
      ask: (starts) => askQueries(caller, bound, starts, meter),
      unbounded,
      headingOf: (span) => ({
        closed: span.to <= through,
        complete:
          coverages.every(({ isComplete }) => isComplete(span)) && !awaited.some((isOnItsWay) => isOnItsWay(span)),
        flags: coverages.some(({ mayMiss }) => mayMiss(span)) ? ["started_midway"] : [],
      }),
    },
    range,
  );
}
