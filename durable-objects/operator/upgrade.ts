import { ignoreFailure } from "../../cluster/errors.ts";
import { locationRegister } from "../../cluster/registers/client.ts";
import type { Work } from "../../core/protocol/messages/operators.ts";
import { earliestMs } from "../../core/protocol/time.ts";
import type { Port } from "../../runtime/port.ts";
import { Records } from "../../runtime/storage/records.ts";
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

const moveKey = "move";
const retryMs = 5000;

/** Whether a release without standbys left this object as one of the two ends of a move. */
export function isMidMove(port: Port): boolean {
  return port.store.get(moveKey) !== undefined;
}

/** Cancels such a move unless it was made, and erases the end that lost. False if the catalog was out of reach. */
export async function finishMove(port: Port): Promise<boolean> {
  port.wakeBy(port.now() + retryMs);
  const location = await locationRegister(port, port.name)
    .update((current) => (current?.heir ? { ...current, heir: null } : current))
    .catch(ignoreFailure);
  if (location === undefined) return false;
  if (location?.operator !== port.name) return port.expire();
  new Records(port.store).delete(moveKey);
  return true;
}
