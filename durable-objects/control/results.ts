import type { Directory, QueryEntry } from "../../core/protocol/directory.ts";
import type { HistoryRange } from "../../core/protocol/operators.ts";
import { notFound } from "../kit/failure.ts";
import { catalogEntry } from "../kit/registers.ts";
import type { Caller } from "../port.ts";
import { readDirectory } from "./directories.ts";
import { callOperator } from "./operators.ts";
import { screenFor } from "./screens.ts";
import { askRendezvous } from "./suspicion.ts";

export interface FoundQuery {
  entry: QueryEntry;
  /** Null if it reads queries. */
  directory: Directory | null;
}

/** Null if its stream has been deleted. */
export async function locate(caller: Caller, entry: QueryEntry): Promise<FoundQuery | null> {
  if (!entry.stream) return { entry, directory: null };
  const directory = await readDirectory(caller, entry.stream.incarnation);
  return directory && { entry, directory };
}

/** Without a look at its stream's directory, which its history does not need. */
export async function requireQueryEntry(caller: Caller, name: string): Promise<QueryEntry> {
  const entry = await catalogEntry(caller, name).read();
  if (entry?.kind !== "query" || entry.deleted) throw notFound("query", name);
  return entry;
}

export async function findQuery(caller: Caller, name: string): Promise<FoundQuery | null> {
  const entry = await catalogEntry(caller, name).read();
  return entry?.kind !== "query" || entry.deleted ? null : locate(caller, entry);
}

export async function requireQuery(caller: Caller, name: string): Promise<FoundQuery> {
  const found = await findQuery(caller, name);
  if (!found) throw notFound("query", name);
  return found;
}

/** From whichever object makes its results. */
export async function latestOf(caller: Caller, { entry, directory }: FoundQuery, closedOnly: boolean) {
  const latest = directory
    ? await askRendezvous(caller, directory, "latest", { query: entry.incarnation, closedOnly })
    : await callOperator(caller, entry.operator, "latest", { closedOnly });
  return latest ?? { json: null };
}

/** `restriction` is a token's `where`, here and below. */
export async function latestResult(caller: Caller, name: string, closedOnly: boolean, restriction?: string) {
  const found = await requireQuery(caller, name);
  const screen = screenFor(found.entry, restriction);
  const { json } = await latestOf(caller, found, closedOnly);
  return json && screen(json);
}

export async function resultHistory(caller: Caller, name: string, range: HistoryRange, restriction?: string) {
  const entry = await requireQueryEntry(caller, name);
  const screen = screenFor(entry, restriction);
  const page = await callOperator(caller, entry.operator, "history", range);
  return { results: page?.results.flatMap((json) => screen(json) ?? []) ?? [], next: page?.next ?? null };
}
