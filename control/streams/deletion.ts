import { readDirectory, recheckWatches } from "../../cluster/directory/client.ts";
import { failureOf, notFound } from "../../cluster/errors.ts";
import { directoryRegister, nameRegister, releaseName } from "../../cluster/registers/client.ts";
import { stopMatching } from "../../core/matching/partition/partitions.ts";
import type { AnswerOf, MethodOf, RequestOf, RoleName } from "../../core/protocol/messages/messages.ts";
import type { Refusal } from "../../core/protocol/messages/reply.ts";
import { subjectOf } from "../../core/protocol/metadata/alerts.ts";
import type { QueryEntry, StreamEntry } from "../../core/protocol/metadata/directory.ts";
import { cellName, matcherName, rendezvousName } from "../../core/protocol/names.ts";
import { fanOut, retrying } from "../../runtime/calls.ts";
import type { Caller } from "../../runtime/port.ts";
import { discardAlert } from "../alerts/installation.ts";
import { Dependents, formatNames, inUse } from "../queries/dependents.ts";
import { discardQuery } from "../queries/installation.ts";

/** Deletes the stream's queries and alerts with it, and all that reads those, unless one of them reads another stream too. */
export async function deleteStream(caller: Caller, name: string): Promise<void> {
  const entry = await nameRegister(caller, name).read();
  if (entry?.kind !== "stream") throw notFound("stream", name);
  const going = queriesOver(await Dependents.read(caller), entry.incarnation);
  const names = new Set(going.map((query) => query.name));
  const mixed = going.filter(({ inputs }) => inputs.some((input) => !names.has(input.name))).map((query) => query.name);
  if (mixed.length > 0 && (await readDirectory(caller, entry.incarnation)))
    throw inUse(`Stream ${name} is read together with another by ${formatNames(mixed)}. Delete or change those first.`);
  await eraseStream(caller, entry);
}

function queriesOver(dependents: Dependents, incarnation: string): QueryEntry[] {
  return dependents.withReaders(dependents.queries.filter(({ stream }) => stream?.incarnation === incarnation));
}

/** Each step can be repeated, and the name goes last, so whoever next meets it can finish an interrupted deletion. */
export async function eraseStream(caller: Caller, { name, incarnation }: StreamEntry): Promise<void> {
  await eraseObjects(caller, incarnation);
  // Readers go before what they read, by which an interrupted deletion finds them.
  const dependents = await Dependents.read(caller);
  const going = queriesOver(dependents, incarnation);
  const subjects = new Set([incarnation, ...going.map(({ operator }) => operator)]);
  await fanOut(
    dependents.alerts.filter(({ rule }) => subjects.has(subjectOf(rule))),
    (alert) => discardAlert(caller, alert),
  );
  for (const query of going.filter(({ stream }) => !stream)) await discardQuery(caller, query);
  await fanOut(
    going.filter(({ stream }) => stream),
    (query) => discardQuery(caller, query),
  );
  await directoryRegister(caller, incarnation).update(() => null);
  await releaseName(caller, { name, incarnation });
}

/** For a placeholder whose name has gone to a query. The queries that named it stay. */
export async function eraseDisplaced(caller: Caller, { incarnation }: StreamEntry): Promise<void> {
  await eraseObjects(caller, incarnation);
  await directoryRegister(caller, incarnation).update(() => null);
}

async function eraseObjects(caller: Caller, incarnation: string): Promise<void> {
  const directory = await directoryRegister(caller, incarnation).update((current) =>
    current && !current.deleted ? { ...current, deleted: true, version: current.version + 1 } : current,
  );
  if (directory) {
    const { rendezvous, succession, tree } = directory;
    const cells = tree.cells.flatMap((cell) => [cell, ...(cell.replicas ?? [])]);
    await fanOut(cells, (cell) => demand(caller, "cell", cellName(incarnation, cell), "erase", {}));
    const roots = [
      rendezvous,
      ...succession.replicas.map((replica) => rendezvousName(incarnation, replica)),
      ...succession.former,
    ];
    await fanOut(roots, (root) => demand(caller, "rendezvous", root, "erase", {}));
    await fanOut(stopMatching(directory.matching).retiring, (matcher) =>
      demand(caller, "matcher", matcherName(incarnation, matcher), "erase", {}),
    );
    await recheckWatches(caller, directory);
  }
}

/** A call that has to succeed for the request to go on. */
export async function demand<Role extends RoleName, Method extends MethodOf<Role>>(
  caller: Caller,
  role: Role,
  name: string,
  method: Method,
  request: RequestOf<Role, Method>,
): Promise<AnswerOf<Role, Method>> {
  const reply = await retrying(
    caller,
    () => caller.call(role, name, method, request) as Promise<{ ok: true } | Refusal>,
  );
  if (!reply.ok) throw failureOf(reply);
  return reply as AnswerOf<Role, Method>;
}
