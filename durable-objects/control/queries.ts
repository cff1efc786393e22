import type { Directory, InstalledQuery, QueryEntry } from "../../core/protocol/directory.ts";
import { gone, type HistoryRange } from "../../core/protocol/messages.ts";
import { hostIn, operatorName } from "../../core/protocol/names.ts";
import type { Region } from "../../core/protocol/regions.ts";
import { storedPlan } from "../../core/windows/query-set.ts";
import type { Caller } from "../port.ts";
import { demand, randomId } from "./calls.ts";
import {
  changeDirectory,
  configureOperator,
  installing,
  readDirectory,
  recheckWatches,
  removing,
  requireRoom,
} from "./directories.ts";
import { Failure, failureOf, nameTaken, notFound } from "./failure.ts";
import { planOf, streamOf, warningsFor } from "./plans.ts";
import { catalogEntries, catalogEntry } from "./registers.ts";
import { screenFor } from "./screens.ts";
import { describeStream, releaseName } from "./streams.ts";
import { askRendezvous } from "./suspicion.ts";

export interface FoundQuery {
  entry: QueryEntry;
  directory: Directory;
}

export async function findQuery(caller: Caller, name: string): Promise<FoundQuery | null> {
  const entry = await catalogEntry(caller, name).read();
  if (entry?.kind !== "query" || entry.deleted) return null;
  const directory = await readDirectory(caller, entry.stream.incarnation);
  return directory && { entry, directory };
}

export async function requireQuery(caller: Caller, name: string): Promise<FoundQuery> {
  const found = await findQuery(caller, name);
  if (!found) throw notFound("query", name);
  return found;
}

export async function listQueries(caller: Caller): Promise<QueryEntry[]> {
  return (await catalogEntries(caller)).filter((entry) => entry.kind === "query").filter(({ deleted }) => !deleted);
}

export async function queryWarnings(caller: Caller, { entry, directory }: FoundQuery): Promise<string[]> {
  return warningsFor(storedPlan(entry.sql), directory, (await describeStream(caller, directory)).tally);
}

/** Every reading accepted after this returns counts. */
export async function putQuery(
  caller: Caller,
  name: string,
  sql: string,
  region: Region,
): Promise<{ entry: QueryEntry; created: boolean; warnings: string[] }> {
  const plan = planOf(sql);
  if (plan.kind !== "aggregate") {
    const message =
      "A named query needs a WINDOW, such as WINDOW 1m. To get raw readings, subscribe to the SQL instead.";
    throw new Failure(400, "window_required", message, { line: 1, column: 1 });
  }
  const register = catalogEntry(caller, name);
  const before = await register.read();
  if (before?.kind === "stream" || name === plan.from) throw nameTaken(name, "stream");
  if (before?.deleted) await settle(caller, before);

  const { directory, warnings } = await streamOf(caller, plan, region);
  if (!directory.queries.some(({ id }) => id === before?.incarnation)) requireRoom(directory);
  const { tally } = await describeStream(caller, directory);
  const stream = { kind: "stream", name: directory.stream, incarnation: directory.incarnation } as const;
  const incarnation = randomId(caller);
  const entry = await register.update((held) => {
    if (held === null) {
      const operator = operatorName(incarnation, hostIn(directory.rendezvous)!);
      const createdAt = caller.now();
      return {
        kind: "query",
        name,
        incarnation,
        version: 1,
        sql,
        createdAt,
        operator,
        stream,
        former: [],
        deleted: false,
      };
    }
    if (held.kind === "stream") throw nameTaken(name, "stream");
    if (held.deleted) throw new Failure(409, "deleted", "The query is being deleted. Send the request again.");
    const stays = held.stream.incarnation === stream.incarnation;
    if (stays && storedPlan(held.sql).canonical === plan.canonical) return held;
    const former = [...new Set([...held.former, held.stream.incarnation])].filter(
      (other) => other !== stream.incarnation,
    );
    return { ...held, version: held.version + 1, sql, stream, former };
  });
  if (entry?.kind !== "query") throw failureOf(gone);
  await settle(caller, entry);
  return {
    entry,
    created: entry.incarnation === incarnation,
    warnings: [...warnings, ...warningsFor(plan, directory, tally)],
  };
}

export async function deleteQuery(caller: Caller, name: string): Promise<void> {
  const entry = await catalogEntry(caller, name).update((held) =>
    held?.kind === "query" && !held.deleted ? { ...held, deleted: true } : held,
  );
  if (entry?.kind !== "query") throw notFound("query", name);
  await settle(caller, entry);
}

/** `restriction` is a token's `where`, here and below. */
export async function latestResult(caller: Caller, name: string, closedOnly: boolean, restriction?: string) {
  const { entry, directory } = await requireQuery(caller, name);
  const screen = screenFor(entry, restriction);
  const { json } = await askRendezvous(caller, directory, "latest", { query: entry.incarnation, closedOnly });
  return json && screen(json);
}

export async function resultHistory(caller: Caller, name: string, range: HistoryRange, restriction?: string) {
  const entry = await catalogEntry(caller, name).read();
  if (entry?.kind !== "query" || entry.deleted) throw notFound("query", name);
  const screen = screenFor(entry, restriction);
  const page = await demand(caller, "operator", entry.operator, "history", range);
  return { ...page, results: page.results.flatMap((json) => screen(json) ?? []) };
}

/**
 * Brings directories, gateways and the operator into line with a catalog entry. Another request may have changed the
 * entry meanwhile, and this work may have undone some of its, so it goes on until the entry stands still.
 */
async function settle(caller: Caller, first: QueryEntry): Promise<void> {
  for (let entry = first; ; ) {
    await (entry.deleted ? uninstall(caller, entry) : install(caller, entry));
    if (entry.deleted) return;
    const held = await catalogEntry(caller, entry.name).read();
    const current =
      held?.kind === "query" && held.incarnation === entry.incarnation ? held : { ...entry, deleted: true };
    if (current.version === entry.version && !current.deleted) return;
    entry = current;
  }
}

async function install(caller: Caller, entry: QueryEntry): Promise<void> {
  const { incarnation: id, name, version, sql, createdAt, operator } = entry;
  const before = await readDirectory(caller, entry.stream.incarnation);
  if (before) await configureOperator(caller, before, entry);
  const query = { id, name, version, sql, createdAt, operator, ...(await revisionsElsewhere(caller, entry)) };
  const directory = await changeDirectory(caller, entry.stream.incarnation, (current) => installing(current, query));
  if (!directory) {
    await uninstall(caller, entry);
    throw failureOf(gone);
  }
  if (version > 1) await recheckWatches(caller, directory);
  for (const former of entry.former) await removeFrom(caller, former, entry);
}

/** So that a query which moves to another stream gives no two results the same start and revision. */
async function revisionsElsewhere(caller: Caller, entry: QueryEntry): Promise<Pick<InstalledQuery, "revisionsUsed">> {
  const former = entry.former.at(-1);
  const directory = former === undefined ? null : await readDirectory(caller, former);
  if (!directory) return {};
  const { highest } = await askRendezvous(caller, directory, "highest", { query: entry.incarnation });
  if (!highest) return {};
  // It goes on there for a moment, and then closes the windows that have ended.
  const start = directory.settings.clock === "manual" ? highest.start : Math.max(highest.start, caller.now());
  return { revisionsUsed: { start, revision: highest.revision + 1 } };
}

async function uninstall(caller: Caller, entry: QueryEntry): Promise<void> {
  for (const incarnation of [...entry.former, entry.stream.incarnation]) await removeFrom(caller, incarnation, entry);
  await demand(caller, "operator", entry.operator, "erase", {});
  await releaseName(caller, entry);
}

async function removeFrom(caller: Caller, incarnation: string, entry: QueryEntry): Promise<void> {
  const directory = await changeDirectory(caller, incarnation, (current) =>
    removing(current, ({ id, version }) => id === entry.incarnation && version <= entry.version),
  );
  if (directory) await recheckWatches(caller, directory);
}
