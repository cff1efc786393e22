import { type GroupState, newGroupState } from "../../../core/alerts/group.ts";
import type { GroupPages } from "../../../core/alerts/group-pages.ts";
import type { Horizon } from "../../../core/alerts/horizon.ts";
import type { Rule } from "../../../core/protocol/metadata/alerts.ts";
import type { Row } from "../../../core/sql/plan/plan.ts";
import { under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { firstHorizonOf, horizonKey } from "./result-evaluator.ts";

/* Up to format 5, an alert had a record for each group that was pending or firing, and one for its last window. */

const lastWindowKey = "judged";
type LastWindow = Pick<Horizon, "era" | "version" | "clocks"> & { end: number; reach: number | null };

export function upgradeGroups(records: Records, rule: Rule, pages: GroupPages, now: number): void {
  const last = records.get<LastWindow>(lastWindowKey);
  const closed = last && Math.max(last.end, last.reach ?? last.end);
  if (last && rule.kind === "results") {
    const { era, version, clocks, reach } = last;
    records.put(horizonKey, {
      ...firstHorizonOf(rule, closed!),
      era,
      version,
      clocks,
      closed: reach === null ? null : closed,
    });
    records.delete(lastWindowKey);
  }

  const states = new Map<string, GroupState>();
  for (const prefix of ["pending/", "firing/"]) {
    const keys = records.keys(under(prefix));
    for (const key of keys) {
      const { group, since } = records.get<{ group: Row; since: number }>(key)!;
      const state = newGroupState(group);
      if (prefix === "firing/") state.firing = { since, toldAt: now, row: null };
      else Object.assign(state, { pending: true, runs: [{ from: since, to: closed ?? since, verdict: "true" }] });
      if (closed !== undefined) Object.assign(state, { through: closed, seen: true, watched: true });
      states.set(key.slice(prefix.length), state);
    }
    if (keys.length > 0) records.deleteRange(under(prefix));
  }
  if (states.size > 0) pages.update([...states.keys()], (_, key) => states.get(key));
}
