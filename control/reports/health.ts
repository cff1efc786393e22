import { fetchDirectory } from "../../cluster/directory/fetch.ts";
import { askOperator } from "../../cluster/operators/locator.ts";
import { catalogEntries } from "../../cluster/registers/client.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { StreamTotals } from "../../core/protocol/messages/messages.ts";
import type { Directory, StreamEntry } from "../../core/protocol/metadata/directory.ts";
import type { AlertStatus } from "../../core/protocol/schemas/replies.ts";
import { fanOut } from "../../runtime/calls.ts";
import type { Caller } from "../../runtime/port.ts";
import { withTimeBudget } from "../../runtime/time-budget.ts";
import { listAlerts } from "../alerts/alerts.ts";
import { withUnseen } from "../alerts/blindness.ts";
import { type CellReport, reportCells } from "./cells.ts";

/** Null stands for no answer, here and below. */
export interface StreamHealth {
  name: string;
  directory: Directory | null;
  description: StreamTotals | null;
  cells: CellReport[];
}

export interface Health {
  /** Totals for the whole deployment. The lists hold only the first streams and alerts by name. */
  counts: { streams: number; queries: number; alerts: number };
  streams: StreamHealth[];
  alerts: { name: string; status: AlertStatus | null }[];
}

/** Read-only: it flushes no leaf and wakes no replica. It fails only if the catalog is unreachable. */
export async function readHealth(caller: Caller): Promise<Health> {
  const budgeted = withTimeBudget(caller, limits.metricsMsMax);
  const [entries, alertEntries] = await Promise.all([catalogEntries(budgeted), listAlerts(budgeted)]);
  const streamEntries = entries.filter((entry) => entry.kind === "stream");
  const [streams, alerts] = await Promise.all([
    fanOut(streamEntries.slice(0, limits.metricsStreamsMax), (entry) => streamHealth(budgeted, entry)),
    fanOut(alertEntries.slice(0, limits.metricsAlertsMax), async ({ name, operator }) => {
      const reply = await askOperator(budgeted, operator, "alertStatus", {}, { failover: false });
      return { name, reply };
    }),
  ]);
  const queries = entries.filter((entry) => entry.kind === "query" && !entry.deleted).length;
  const counts = { streams: streamEntries.length, queries, alerts: alertEntries.length };
  const tallies = new Map(
    streams.flat().flatMap(({ name, description }) => (description ? [[name, description.tally]] : [])),
  );
  const statuses = alerts.map(({ name, reply }) => ({ name, status: reply.ok ? withUnseen(reply, tallies) : null }));
  return { counts, streams: streams.flat(), alerts: statuses };
}

/** Empty for a stream that is being deleted. */
async function streamHealth(caller: Caller, { name, incarnation }: StreamEntry): Promise<StreamHealth[]> {
  const found = await fetchDirectory(caller, incarnation);
  if (!found.ok) return found.code === "gone" ? [] : [{ name, directory: null, description: null, cells: [] }];
  const { directory } = found;
  const [described, cells] = await Promise.all([
    caller.call("rendezvous", directory.rendezvous, "describe", {}),
    reportCells(caller, directory),
  ]);
  return [{ name, directory, description: described.ok ? described : null, cells }];
}
