/* Admission control for queries and alerts: limits that hold however many requests come at once. */

import { Failure } from "../../cluster/errors.ts";
import { updateDirectory } from "../../cluster/registers/client.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { Directory, InstalledQuery } from "../../core/protocol/metadata/directory.ts";
import type { Caller } from "../../runtime/port.ts";

type Candidate = Omit<InstalledQuery, "since">;

/** Long enough for a request, and for its client's first retries. */
const reservedMs = 60_000;
/** The pauses between recounts, during which later requests withdraw their entries. */
const recountsMs = [100, 200, 400, 800, 1600];

/** Whether a change was refused for what it asks, and not for an outage or a deletion that got in its way. */
export function isRejection(error: unknown): error is Failure {
  return error instanceof Failure && error.status < 429 && error.code !== "deleted";
}

/** As `withQuery`, but room that is reserved for other queries counts as taken. */
export function admitQuery(directory: Directory, query: Candidate, now: number): Partial<Directory> | null {
  const change = withQuery(directory, query);
  if (!change || !directory.reserved) return change;
  const reserved = reservedForOthers(directory, query, now);
  const kept = directory.queries.filter(({ id }) => !reserved.some((other) => other.id === id));
  if (reserved.length > 0) withQuery({ ...directory, queries: [...kept, ...reserved] }, query);
  return { ...change, reserved };
}

/**
 * Reserves room in a stream for a query's new SQL, or throws. A refused new query can simply be deleted, but new SQL
 * ends the old SQL's windows, so it must be sure of its room before it is written to the catalog.
 */
export async function reserveRoom(caller: Caller, stream: string, query: Candidate): Promise<void> {
  await updateDirectory(caller, stream, (current) => {
    const now = caller.now();
    if (!admitQuery(current, query, now)) return current;
    const version = current.version + 1;
    const own = { ...query, since: version, until: now + reservedMs };
    return { ...current, version, reserved: [...reservedForOthers(current, query, now), own] };
  });
}

function reservedForOthers({ reserved = [] }: Directory, query: Candidate, now: number) {
  return reserved.filter(({ id, until }) => id !== query.id && until > now);
}

type CountedEntry = Pick<InstalledQuery, "name" | "createdAt">;

/**
 * Enforces a limit on catalog entries, which no one register counts. The caller has stored `own`, and must withdraw it
 * if this returns false. Of concurrent requests, the last to store sees all the others, so the limit is never exceeded.
 * The newest entries withdraw first, so the limit can be reached.
 */
export async function staysWithinLimit(
  caller: Caller,
  limit: number,
  own: CountedEntry,
  list: () => Promise<CountedEntry[]>,
) {
  const isOlder = ({ name, createdAt }: CountedEntry) =>
    createdAt < own.createdAt || (createdAt === own.createdAt && name < own.name);
  for (let count = 0; ; count++) {
    const others = (await list()).filter(({ name }) => name !== own.name);
    if (others.length < limit) return true;
    if (others.filter(isOlder).length >= limit || count === recountsMs.length) return false;
    await caller.sleep(recountsMs[count]!);
  }
}

/** The change that installs a query, or a later version of it. */
export function withQuery(directory: Directory, query: Candidate): Partial<Directory> | null {
  const installed = directory.queries.find(({ id }) => id === query.id);
  if (installed && installed.version >= query.version) return null;
  if (!installed && directory.queries.length >= limits.queriesPerStreamMax) {
    const message = `Stream ${directory.stream} already has ${limits.queriesPerStreamMax} queries. Delete one first.`;
    throw new Failure(409, "too_many", message);
  }
  const since = directory.version + 1;
  return {
    queries: [...directory.queries.filter((other) => other !== installed), { ...query, since }],
    foldsVersion: since,
  };
}

/** The change that removes a query, if `which` picks it. */
export function withoutQueries(
  directory: Directory,
  which: (query: InstalledQuery) => boolean,
): Partial<Directory> | null {
  const queries = directory.queries.filter((query) => !which(query));
  return queries.length < directory.queries.length ? { queries, foldsVersion: directory.version + 1 } : null;
}
