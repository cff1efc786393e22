import { readDirectory } from "../../../cluster/directory/client.ts";
import { forbidden, notFound } from "../../../cluster/errors.ts";
import { askRendezvous } from "../../../cluster/failure-detection/failover-client.ts";
import { callOperator, operatorStatus } from "../../../cluster/operators/client.ts";
import { readQueryEntry } from "../../../cluster/registers/client.ts";
import { resultPlanOf, stopReasonOf } from "../../../core/folds/query-set.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { HistoryRange, OperatorStatus } from "../../../core/protocol/messages/operators.ts";
import type { Directory, QueryEntry } from "../../../core/protocol/metadata/directory.ts";
import { dayMs } from "../../../core/protocol/time.ts";
import { shapeOf } from "../../../core/sql/plan/derived/shape.ts";
import { lengthsOf } from "../../../core/windows/bounds.ts";
import { type Caller, promptDeadlineMs } from "../../../runtime/port.ts";
import { withTimeBudget } from "../../../runtime/time-budget.ts";
import { fenceForRequest, type ResultReader } from "../../tokens/result-fence.ts";
import { installedPlanOf } from "../plans.ts";

export interface FoundQuery {
  entry: QueryEntry;
  /** The directory of its stream. Null for a derived query. */
  directory: Directory | null;
}

/** The windows whose start, or else end, is at `from` or later and before `to`. */
export interface Span {
  from: number;
  to: number;
  by?: "start" | "end";
  /** Only the results of this version of the SQL. */
  version?: number | undefined;
}

/** Null if its stream has been deleted. */
export async function resolveQuery(caller: Caller, entry: QueryEntry): Promise<FoundQuery | null> {
  if (!entry.stream) return { entry, directory: null };
  const directory = await readDirectory(caller, entry.stream.incarnation);
  return directory && { entry, directory };
}

/** As `requireQuery`, but skips reading the stream's directory, which a read of history does not need. */
export async function requireQueryEntry(caller: Caller, name: string): Promise<QueryEntry> {
  const entry = await readQueryEntry(caller, name);
  if (!entry) throw notFound("query", name);
  return entry;
}

export async function findQuery(caller: Caller, name: string): Promise<FoundQuery | null> {
  const entry = await readQueryEntry(caller, name);
  return entry && resolveQuery(caller, entry);
}

export async function requireQuery(caller: Caller, name: string): Promise<FoundQuery> {
  const found = await findQuery(caller, name);
  if (!found) throw notFound("query", name);
  return found;
}

/** Why a query was stopped, if it was. Also undefined for a derived query whose operator is unreachable. */
export async function whyQueryStopped(caller: Caller, entry: QueryEntry): Promise<string | undefined> {
  if (!entry.stream) return (await promptStatus(caller, entry))?.stopped;
  const directory = await readDirectory(caller, entry.stream.incarnation);
  const installed = directory?.queries.find(({ id, version }) => id === entry.incarnation && version === entry.version);
  return installed && stopReasonOf(installed, installedPlanOf(installed));
}

/** The status of a query's operator, or null if it does not answer promptly. */
export function promptStatus(caller: Caller, { operator }: QueryEntry): Promise<OperatorStatus | null> {
  return operatorStatus(withTimeBudget(caller, promptDeadlineMs), operator);
}

/** A query's latest result, from the object that makes its results. */
export async function latestOf(caller: Caller, { entry, directory }: FoundQuery, closedOnly: boolean) {
  const latest = directory
    ? await askRendezvous(caller, directory, "latest", { query: entry.incarnation, closedOnly })
    : await callOperator(caller, entry.operator, "latest", { closedOnly });
  return latest ?? { json: null };
}

export async function latestResult(caller: Caller, name: string, closedOnly: boolean, reader: ResultReader = {}) {
  const found = await requireQuery(caller, name);
  const fence = fenceForRequest(found.entry, reader);
  const { json } = await latestOf(caller, found, closedOnly);
  return json && fence(json);
}

export async function resultHistory(
  caller: Caller,
  name: string,
  { after, limit, ...span }: Span & Pick<HistoryRange, "after" | "limit">,
  reader: ResultReader = {},
) {
  const entry = await requireQueryEntry(caller, name);
  const fence = fenceForRequest(entry, reader);
  const range = { ...historyRangeOf(entry, span, reader), after, limit };
  const page = await callOperator(caller, entry.operator, "history", range);
  return { results: page?.results.flatMap((json) => fence(json) ?? []) ?? [], next: page?.next ?? null };
}

/** The range to ask of a query's history. That is keyed by start, so a span of ends is shifted by a window's length. */
export function historyRangeOf(entry: QueryEntry, span: Span, { credential }: ResultReader) {
  const { from, to, by, version: asked = credential && entry.version } = span;
  if (credential && asked !== entry.version)
    throw forbidden("This token reads only the results of a query's current SQL.");
  const version = asked !== undefined && { version: asked };
  if (by !== "end") return { from, to, ...version };
  const { shortestMs, longestMs } = credential ? currentLength(entry) : windowLengthsOf(entry);
  return { from: from - longestMs, to: to - shortestMs, ends: { from, to }, ...version };
}

/** Bounds on the length of the query's window, over all its versions. */
export function windowLengthsOf(entry: QueryEntry): NonNullable<QueryEntry["earlierWindows"]> {
  const current = currentLength(entry);
  const unrecorded = { shortestMs: 0, longestMs: limits.windowDaysMax * dayMs };
  const earlier = entry.earlierWindows ?? (entry.version === 1 ? current : unrecorded);
  return {
    shortestMs: Math.min(current.shortestMs, earlier.shortestMs),
    longestMs: Math.max(current.longestMs, earlier.longestMs),
  };
}

function currentLength(entry: QueryEntry) {
  return lengthsOf(shapeOf(resultPlanOf(entry)).window);
}
