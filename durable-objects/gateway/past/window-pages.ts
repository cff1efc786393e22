import { takeCut } from "../../../cluster/archive/cut.ts";
import { tooExpensive } from "../../../cluster/errors.ts";
import { askRendezvous } from "../../../cluster/failure-detection/failover-client.ts";
import { answerMeterOf, scanOptionsOf } from "../../../control/archive/budget.ts";
import { windowResults } from "../../../control/archive/sql/aggregates.ts";
import { storedPlan } from "../../../core/folds/query-set.ts";
import { sizes } from "../../../core/protocol/limits.ts";
import { closedThrough } from "../../../core/protocol/metadata/directory.ts";
import type { Credential } from "../../../core/protocol/metadata/tokens.ts";
import { earliestMs, latestMs } from "../../../core/protocol/time.ts";
import { OverBudget, stepsOf } from "../../../core/sql/cost.ts";
import { endOfWindow, firstEndingAfter, lastEndingBy } from "../../../core/windows/bounds.ts";
import type { Caller } from "../../../runtime/port.ts";
import type { Upstream } from "../upstream/channel.ts";
import { type Page, type PageRequest, resultsPage } from "./past.ts";
import { openStored } from "./stored-view.ts";

/** A page ends at either, so that the gateway's other subscribers get their turns. */
const pageSize = { characters: sizes.frameCharacters, steps: 5_000_000 } as const;
const advice = "Give a later from, or use fewer groups and simpler columns, or a longer WINDOW or EVERY.";

/** An ad-hoc aggregate's windows that had closed when the subscription began, computed as `/v1/sql` computes them. */
export async function* windowPages(request: PageRequest): AsyncGenerator<Page> {
  const { caller, view, credential, past, after } = request;
  const plan = storedPlan(view.sql);
  const { window } = plan;
  const first = firstEndingAfter(
    window,
    Math.max(past.from, after === "" ? earliestMs : endOfWindow(window, Number(after))),
  );
  const last = lastEndingBy(window, past.closedThrough!);
  if (first > last) return;
  const span = { from: first, to: endOfWindow(window, last) };
  const { reader, stored, missing, gaps } = await openStored(request, span);
  yield* gaps;

  const meter = answerMeterOf(credential);
  const aggregation = { reader, view: stored, sql: view.sql, plan, meter };
  let [results, characters, steps]: [string[], number, number] = [[], 0, 0];
  const page = () => ({
    ...resultsPage(view.topic, results),
    heldBytes: 2 * characters + sizes.messageBytes,
    scanned: past.scanned + stored.readingsRead,
  });
  try {
    for await (const json of windowResults(aggregation, span, missing, { query: view.topic, closedThrough: span.to })) {
      results.push(json);
      characters += json.length;
      if (characters < pageSize.characters && meter.steps < steps + pageSize.steps) continue;
      yield page();
      [results, characters, steps] = [[], 0, meter.steps];
      await caller.sleep(1);
    }
  } catch (error) {
    throw error instanceof OverBudget ? tooExpensive(`The past takes more work than is allowed. ${advice}`) : error;
  }
  if (results.length > 0) yield page();
}

/**
 * The readings that the rendezvous would scan for the open windows of a token's new aggregate, as far as the index can
 * tell. Throws if that alone is past the token's budget.
 */
export async function chargeOpenWindows(caller: Caller, upstream: Upstream, credential?: Credential): Promise<number> {
  if (!credential || !("directory" in upstream)) return 0;
  const { directory, adHoc } = upstream;
  if (adHoc?.backfill !== "open" || directory.queries.some(({ id }) => id === adHoc.id)) return 0;
  const { window, cost } = storedPlan(adHoc.sql);
  const { budget } = scanOptionsOf(credential);
  const affordable = Math.min(budget.readings, budget.steps / Math.max(1, stepsOf(cost.where) + stepsOf(cost.fold)));
  const { cut } = await takeCut(caller, directory);
  // A file or a log may be in the plans of several slices.
  const readings = new Map<string | number, number>();
  let total = 0;
  for (let from = firstEndingAfter(window, closedThrough(directory, caller.now())); from < latestMs; ) {
    const slice = { cut, span: { from, to: latestMs }, order: "asc", readings: affordable, alignMs: 1 } as const;
    const { plan } = await askRendezvous(caller, directory, "plan", slice);
    for (const segment of plan.segments) readings.set(segment.key, segment.readings);
    for (const { leaf, after, through } of plan.logs) readings.set(leaf, through - after);
    total = [...readings.values()].reduce((sum, count) => sum + count, 0);
    if (total > affordable)
      throw tooExpensive("Its open windows hold more readings than this token may scan. Use a shorter WINDOW.");
    from = plan.span.to;
  }
  return total;
}
