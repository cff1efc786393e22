import { purge } from "../../cluster/archive/purge.ts";
import { scannerNames } from "../../cluster/archive/scanners.ts";
import { readDirectory, recheckWatches } from "../../cluster/directory/client.ts";
import { notFound, requireAnswer } from "../../cluster/errors.ts";
import { directoryRegister, nameRegister } from "../../cluster/registers/client.ts";
import { streamPrefix } from "../../core/archive/keys.ts";
import { stopMatching } from "../../core/matching/partition/partitions.ts";
import { subjectOf } from "../../core/protocol/metadata/alerts.ts";
import type { QueryEntry, StreamEntry } from "../../core/protocol/metadata/directory.ts";
import { cellName, hostIn, matcherName, rendezvousName } from "../../core/protocol/names.ts";
import { fanOut } from "../../runtime/calls.ts";
import type { Caller } from "../../runtime/port.ts";
import { discardAlert } from "../alerts/installation.ts";
import { Dependents, formatNames, inUse } from "../queries/dependents.ts";
import { discardQuery } from "../queries/installation.ts";
import { eraseAbandoned } from "./abandon.ts";

/** Deletes a stream with its queries, their readers and their alerts. 409 if one of those also reads another stream. */
export async function deleteStream(caller: Caller, name: string): Promise<void> {
  const entry = await nameRegister(caller, name).read();
  if (entry?.kind !== "stream") throw notFound("stream", name);
  const queries = queriesOver(await Dependents.read(caller), entry.incarnation);
  const names = new Set(queries.map((query) => query.name));
  const mixed = queries
    .filter(({ inputs }) => inputs.some((input) => !names.has(input.name)))
    .map((query) => query.name);
  if (mixed.length > 0 && (await readDirectory(caller, entry.incarnation)))
    throw inUse(`Stream ${name} is read together with another by ${formatNames(mixed)}. Delete or change those first.`);
  await eraseStream(caller, entry);
}

function queriesOver(dependents: Dependents, incarnation: string): QueryEntry[] {
  return dependents.withReaders(dependents.queries.filter(({ stream }) => stream?.incarnation === incarnation));
}

/** Each step is idempotent and the name is freed last, so any later request can finish an interrupted deletion. */
export async function eraseStream(caller: Caller, { name, incarnation }: StreamEntry): Promise<void> {
  await eraseObjects(caller, incarnation);
  // Readers are deleted before their inputs, because a resumed deletion finds them through those inputs.
  const dependents = await Dependents.read(caller);
  const queries = queriesOver(dependents, incarnation);
  const subjects = new Set([incarnation, ...queries.map(({ operator }) => operator)]);
  const alertsOnThem = dependents.alerts.filter(({ rule }) => subjects.has(subjectOf(rule)));
  await fanOut(alertsOnThem, (alert) => discardAlert(caller, alert));
  for (const query of queries.filter(({ stream }) => !stream)) await discardQuery(caller, query);
  const streamQueries = queries.filter(({ stream }) => stream);
  await fanOut(streamQueries, (query) => discardQuery(caller, query));
  await directoryRegister(caller, incarnation).update(() => null);
  await nameRegister(caller, name).update((held) => (held?.incarnation === incarnation ? null : held));
}

/** Erases a placeholder whose name a query has taken. The queries that named it stay. */
export async function eraseDisplaced(caller: Caller, { incarnation }: StreamEntry): Promise<void> {
  await eraseObjects(caller, incarnation);
  await directoryRegister(caller, incarnation).update(() => null);
}

async function eraseObjects(caller: Caller, incarnation: string): Promise<void> {
  const directory = await directoryRegister(caller, incarnation).update((current) =>
    current && !current.deleted ? { ...current, deleted: true, version: current.version + 1 } : current,
  );
  if (!directory) return;
  const eraseAll = (role: "cell" | "rendezvous" | "matcher" | "scanner", names: string[]) =>
    fanOut(names, (name) => requireAnswer(caller, () => caller.call(role, name, "erase", {})));
  const { rendezvous, succession, tree, matching } = directory;
  const cells = tree.cells.flatMap((cell) => [cell, ...(cell.replicas ?? [])]);
  const cellNames = cells.map((cell) => cellName(incarnation, cell));
  const standbyNames = succession.replicas.map((replica) => rendezvousName(incarnation, replica));
  const matcherNames = stopMatching(matching).retiring.map((matcher) => matcherName(incarnation, matcher));
  await eraseAll("cell", cellNames);
  await eraseAbandoned(caller, incarnation, tree.abandoned);
  await eraseAll("rendezvous", [rendezvous, ...standbyNames, ...succession.former]);
  await eraseAll("matcher", matcherNames);
  await eraseAll("scanner", scannerNames(directory));
  // The files go last, once nothing is left that would start a new one.
  await purge(caller, streamPrefix(incarnation), hostIn(rendezvous));
  await recheckWatches(caller, directory);
}
