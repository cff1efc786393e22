import { safestReplication } from "../../../cluster/operators/work.ts";
import { coarsened, overlap, type Spans, type TimeSpan, union, within } from "../../../core/archive/spans.ts";
import type { OutputStatus } from "../../../core/protocol/messages/operators.ts";
import { earliestMs, formatTime, never } from "../../../core/protocol/time.ts";
import { firstEndingAfter, firstStartFrom, lengthsOf, startAfter, startBefore } from "../../../core/windows/bounds.ts";
import type { DerivedWindowCloser } from "./window-closer.ts";

/* What a derived query or a join tells its readers, worked out from its inputs' statuses and its own backlog. */

const rebuildingSpansMax = 32;

const lengthOf = (spans: Spans) => spans.reduce((sum, { from, to }) => sum + to - from, 0);

/** Call it only once every input has reported. `busy` if windows are still due to close. */
export function noteInputStatuses(closer: DerivedWindowCloser, busy: boolean): void {
  const { state, statuses, evaluator, closing, backlog, coverage } = closer;
  const revised = closing.revisions.state.revise.map((start) => ({ from: start, to: closing.endOf(start) }));
  const lingering = state.inherited.filter((span) => busy || revised.some((window) => overlap(window, span)));
  // An input window belongs to the window in which it starts, which need not overlap the span itself.
  // With LAG, the windows just after a span read it too.
  const { inputWindow, rollsUp, lag } = evaluator;
  const given = statuses
    .flatMap(({ rebuilding = [] }) => rebuilding)
    .map(({ from, to }) => ({
      from: rollsUp ? firstEndingAfter(inputWindow, from) : from,
      to: lag ? startAfter(inputWindow, firstStartFrom(inputWindow, to), lag.depth) : to,
    }));
  state.inherited = coarsened(union(lingering, given), rebuildingSpansMax);

  const firstOpen = Math.max(closing.firstOpen, firstEndingAfter(evaluator.window, coverage.pastThrough));
  const unbuilt = within(backlog.unbuilt, { from: -never, to: firstOpen });
  const idle = !busy && !closer.filling && revised.length + unbuilt.length === 0;
  state.backfilled = statuses.every(({ backfill }) => backfill?.done ?? true) && (state.backfilled || idle);
}

export function statusOf(closer: DerivedWindowCloser): Omit<OutputStatus, "era" | "version"> {
  const { state, statuses, evaluator, closing, backlog, coverage } = closer;
  const most = (key: "since" | "retentionMs" | "keepMs") => Math.max(...statuses.map((status) => status[key]));
  const output = closer.blank;
  const inputsFinal = evaluator.completeThrough(Math.min(...statuses.map(({ final }) => final)));
  const rebuilding = coarsened(
    union(state.inherited, [...backlog.unbuilt, ...backlog.unread.spans]),
    rebuildingSpansMax,
  );
  const waits = statuses.flatMap(({ waitMs }) => waitMs ?? []);
  return {
    backtests: [...new Set(statuses.flatMap(({ backtests }) => backtests))],
    window: evaluator.window,
    missed: withLeftOut(closer.missed, coverage.leftOut),
    newest: closer.newest,
    since: most("since"),
    through: state.closedThrough,
    final: Math.min(state.closedThrough, inputsFinal, closing.revisions.earliestStart),
    pastThrough: coverage.pastThrough,
    ...(rebuilding.length > 0 && { rebuilding }),
    rebuildProblem: statuses.find(({ rebuildProblem }) => rebuildProblem)?.rebuildProblem ?? damageIn(state.damaged),
    backfill: backfillOf(closer),
    blank: "tuples" in output ? output.tuples : output.rows.map((row) => [row]),
    retentionMs: most("retentionMs"),
    keepMs: most("keepMs") + (evaluator.rollsUp ? lengthsOf(evaluator.window).longestMs : 0),
    replication: safestReplication(statuses),
    ...(waits.length === statuses.length && { waitMs: Math.max(...waits) }),
  };
}

function damageIn(span: TimeSpan | null): string | undefined {
  if (!span) return undefined;
  const times = `from ${formatTime(span.from)} to ${formatTime(span.to)}`;
  return `A file of an input's results ${times} was missing or damaged. Restore it, and save this query with a new backfill.`;
}

function backfillOf({ state, statuses, backlog, coverage, closing, evaluator }: DerivedWindowCloser) {
  const from = Math.max(earliestMs, closing.endOf(startBefore(evaluator.window, coverage.backfillFrom)));
  if (state.backfilled) return { from, progress: 1, done: true };
  const starts = state.backfillStarts;
  const own = starts ? 1 - lengthOf(within(backlog.unbuilt, starts)) / lengthOf([starts]) : 1;
  return { from, progress: Math.min(own, ...statuses.map(({ backfill }) => backfill?.progress ?? 1)), done: false };
}

function withLeftOut(missed: OutputStatus["missed"], leftOut: TimeSpan | null): OutputStatus["missed"] {
  if (!missed || !leftOut) return missed;
  const own = { oldest: leftOut.from, newest: leftOut.to - 1 };
  if (missed.oldest > missed.newest) return own;
  return { oldest: Math.min(missed.oldest, own.oldest), newest: Math.max(missed.newest, own.newest) };
}
