import { ok } from "node:assert";
import type { AlertChange } from "../../core/protocol/metadata/alerts.ts";
import type { Row } from "../../core/sql/plan/plan.ts";

interface Expectation {
  /** The alert's one key, and its condition, which is false for a group with no readings. */
  key: string;
  holds(row: Row): boolean;
  /** Windows that end by this time came before the alert. */
  from: number;
  /** Rows for which it must have fired. */
  trueRows: Row[];
}

/**
 * Checks what holds of an alert's messages however its results were timed, once the readings have stopped. The exact
 * messages depend on that timing, so `sim/alerts/` checks those, in runs that fix it.
 */
export function checkAlertStory(changes: AlertChange[], { key, holds, from, trueRows }: Expectation): void {
  const firing = new Map<unknown, AlertChange>();
  for (const change of changes) {
    const { state, group, row, since, time, past } = change;
    const wrongly = (why: string) => `The alert wrongly told ${JSON.stringify(change)}: ${why}.`;
    ok(Date.parse(time) > from, wrongly("that window ended before the alert was made"));
    ok(!row || (row[key] === group[key] && holds(row) === (state === "firing")), wrongly("its row says otherwise"));
    if (past) continue;
    const open = firing.get(group[key]);
    ok(state === "firing" ? !open : open?.since === since, wrongly("it is told twice, or out of order"));
    if (open) firing.delete(group[key]);
    else firing.set(group[key], change);
  }
  const [unresolved] = firing.values();
  ok(!unresolved, `The alert wrongly told of no end to ${JSON.stringify(unresolved)}.`);
  const missed = trueRows.find((row) => !changes.some(({ group }) => group[key] === row[key]));
  ok(!missed, `The alert wrongly told nothing of ${JSON.stringify(missed)}.`);
}
