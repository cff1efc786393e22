import type { Work } from "../../core/protocol/messages/operators.ts";
import { earliestMs } from "../../core/protocol/time.ts";
import type { Port } from "../../runtime/port.ts";
import type { Records } from "../../runtime/storage/records.ts";
import type { OutputState } from "./delivery/output.ts";
import { type DerivedCloserState, newDerivedCloserState } from "./derived/closer-state.ts";
import { newHistoryState } from "./history/history.ts";
import { LocalResults } from "./history/local-results.ts";
import { retentionOf } from "./history/retention.ts";
import type { UpstreamState } from "./inputs/upstream.ts";

type Upgraded = { output: OutputState; upstream: UpstreamState; windows: DerivedCloserState };

/** Fills in the state of an operator that a release without the archive stored. Returns false if it is up to date. */
export function upgradeState(port: Port, records: Records, state: Upgraded, work: Work): boolean {
  const { output, upstream } = state;
  if (output.history) return false;
  const history = newHistoryState();
  history.starts = new LocalResults(records, history).starts;
  history.localBytes = history.starts ? port.store.bytes : 0;
  // That release kept no record of what expired. On the wall clock, it was all older than the retention.
  const byClock = output.standing?.backtests.length === 0 ? port.now() - output.retentionMs : Number.POSITIVE_INFINITY;
  const lostBefore = Math.min(history.starts?.from ?? output.newestEnd, byClock);
  if (lostBefore > earliestMs && work.kind !== "join")
    Object.assign(history, { lost: [{ from: earliestMs, to: lostBefore }], lostAt: port.now() });

  Object.assign(output, { history, kept: undefined, retentionMs: retentionOf(output) });
  state.windows = { ...newDerivedCloserState(), ...state.windows };
  // This wakes its inputs, which check their streams' settings and then send a new status.
  if ("inputs" in work) for (const edge of upstream.inputs.edges) edge.told = null;
  return true;
}
