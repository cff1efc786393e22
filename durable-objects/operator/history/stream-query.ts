import { readDirectory } from "../../../cluster/directory/client.ts";
import { succeeds } from "../../../cluster/errors.ts";
import { askRendezvous } from "../../../cluster/failure-detection/failover-client.ts";
import { storedPlan } from "../../../core/folds/query-set.ts";
import { windowRowsOf } from "../../../core/protocol/data/window-rows.ts";
import type {
  OutputStatus,
  Progress,
  RecordRequest,
  StreamQueryWork,
  WindowRows,
  Work,
} from "../../../core/protocol/messages/operators.ts";
import { done, type Reply, unreachable } from "../../../core/protocol/messages/reply.ts";
import { incarnationOf } from "../../../core/protocol/names.ts";
import { earliestMs } from "../../../core/protocol/time.ts";
import { windowingOf } from "../../../core/windows/bounds.ts";
import type { Port } from "../../../runtime/port.ts";
import type { Output } from "../delivery/output.ts";
import { waitingMsMax } from "./retention.ts";

/* The work of an operator for a query of a stream: it stores and forwards the results that the rendezvous builds. */

/** Resets the status that readers are sent. Called for new SQL, and for new settings of the stream. */
export function beginStreamQuery(output: Output, work: StreamQueryWork): void {
  const { sql, version, stream, clock, retentionMs, revisableMs, waitMs, pastThrough, backfill = "none" } = work;
  const plan = storedPlan(sql);
  const same = output.status?.version === version ? output.status : null;
  const backtests = clock === "manual" ? [stream] : [];
  // As in the rendezvous, a change of clock alone restarts a query only if it has had no readings.
  if (!same || output.history.state.starts === null) output.rewindFor(backtests);
  const begun = backfill === "none" ? undefined : { from: earliestMs, progress: 0, done: false };
  const status = {
    ...progressIn(same ?? { through: earliestMs, final: earliestMs, missed: null, backfill: begun }),
    through: earliestMs,
    final: earliestMs,
    newest: undefined,
    backtests,
    version,
    window: windowingOf(plan.window),
    since: earliestMs,
    blank: plan.finish(undefined).rows.map((row) => [row]),
    retentionMs,
    keepMs: Math.max(Math.min(retentionMs, waitingMsMax), revisableMs),
    waitMs,
    replication: work.replication,
    pastThrough,
  };
  output.sendToReaders([], status, () => []);
}

/**
 * Stores a rendezvous's results and sends them to readers. Results of earlier SQL may arrive after a change, even a
 * change to a query over queries. They are kept, but their progress is ignored.
 */
export function recordStreamResults(output: Output, work: Work, { results, progress, sequence }: RecordRequest): void {
  const closed = results.filter(({ revision }) => revision > 0).map((result) => output.history.withEarlierRows(result));
  output.addToHistory(closed);
  const { status } = output;
  if (!status) return;
  const version = work.kind === "keep" ? work.version : 0;
  // Progress that the wall clock made just before a backtest began would move the backtest to the present.
  const fromOldClock = work.kind === "keep" && work.clock === "manual" && progress?.clock === "wall";
  const isNews = progress?.version === version && !fromOldClock && output.noteRecorded(version, sequence);
  const current = closed.filter(
    (result) =>
      !(fromOldClock && result.empty && !result.emptied) &&
      (result.version === version || output.readers.demand !== null),
  );
  const next: OutputStatus = { ...status, ...progressIn(isNews ? progress : status) };
  output.sendResults(current, next);
  for (const result of results) if (result.revision === 0) output.readers.offer(windowRowsOf(result));
}

/** Has every key, so that it replaces all of an earlier progress. */
function progressIn({ through, final, missed, newest, rebuilding, rebuildProblem, backfill }: Progress): Progress {
  return { through, final, missed, newest, rebuilding, rebuildProblem, backfill };
}

export async function peekStreamQuery(
  port: Port,
  { stream }: StreamQueryWork,
  start: number | null,
): Promise<Reply<{ sheet: WindowRows | null }>> {
  let sheet: WindowRows | null = null;
  const answered = await succeeds(async () => {
    const directory = await readDirectory(port, stream);
    const reply =
      directory && (await askRendezvous(port, directory, "peek", { query: incarnationOf(port.name), start }));
    if (reply?.result) sheet = windowRowsOf(reply.result);
  });
  return answered ? { ...done, sheet } : unreachable;
}
