import { changeDirectory, flushLeaves, readDirectory, recheckWatches } from "../../cluster/directory/client.ts";
import { Failure, failureOf, nameTaken, notFound, succeeds } from "../../cluster/errors.ts";
import { askRendezvous } from "../../cluster/failure-detection/failover-client.ts";
import { walkOperators } from "../../cluster/operators/client.ts";
import { nearestHost } from "../../cluster/placement/placer.ts";
import { catalogEntries, directoryRegister, nameRegister, releaseName } from "../../cluster/registers/client.ts";
import { replicaHosts } from "../../core/cost-space/placement/replicas.ts";
import { CostSpace } from "../../core/cost-space/space.ts";
import { noMatching, stopMatching } from "../../core/matching/partition/partitions.ts";
import type { AnswerOf, MethodOf, RequestOf, RoleName, StreamTotals } from "../../core/protocol/messages/messages.ts";
import { gone, type Refusal } from "../../core/protocol/messages/reply.ts";
import { subjectOf } from "../../core/protocol/metadata/alerts.ts";
import type { CatalogEntry, Directory, QueryEntry, StreamEntry } from "../../core/protocol/metadata/directory.ts";
import { changeSettings, type Settings, type SettingsChange, tuningOf } from "../../core/protocol/metadata/settings.ts";
import { cellName, matcherName, rendezvousName } from "../../core/protocol/names.ts";
import type { Region } from "../../core/protocol/regions.ts";
import { earliestMs } from "../../core/protocol/time.ts";
import type { Plan } from "../../core/sql/plan/plan.ts";
import { firstSuccession } from "../../core/tree/rendezvous-failover.ts";
import { initialTree } from "../../core/tree/tree.ts";
import { fanOut, randomId, retrying } from "../../runtime/calls.ts";
import type { Caller } from "../../runtime/port.ts";
import { isRejection } from "../queries/admission.ts";
import { Dependents, formatNames, inUse } from "../queries/dependents.ts";
import { configureOperator, discardAlert, discardQuery, isQuery } from "../queries/installation.ts";
import { retimingWarnings, withSettings } from "./settings-change.ts";

/** Null if there is no such stream. A deletion that was interrupted is finished on the way. */
export async function findStream(caller: Caller, name: string): Promise<Directory | null> {
  return directoryOf(caller, await nameRegister(caller, name).read());
}

/** As `findStream`, for one who is about to write to it or set it up. A placeholder becomes a stream for good. */
export async function claimStream(caller: Caller, name: string): Promise<Directory | null> {
  const entry = await nameRegister(caller, name).update((held) =>
    held?.kind === "stream" && held.placeholder ? { kind: "stream", name, incarnation: held.incarnation } : held,
  );
  return directoryOf(caller, entry);
}

/** As `findStream`, for an entry that has been read already. */
export async function directoryOf(caller: Caller, entry: CatalogEntry | null): Promise<Directory | null> {
  if (entry?.kind !== "stream") return null;
  const directory = await readDirectory(caller, entry.incarnation);
  // A placeholder may have just given way to a query, which deletes none of those that named it.
  if (!directory && !(entry.placeholder && (await isQuery(caller, entry.name)))) await erase(caller, entry);
  return directory;
}

export async function requireStream(caller: Caller, name: string): Promise<Directory> {
  const directory = await findStream(caller, name);
  if (!directory) throw notFound("stream", name);
  return directory;
}

/** Finds a stream, or creates it with `settings`, near `region` unless they name another. */
export async function ensureStream(
  caller: Caller,
  name: string,
  region: Region,
  settings: Settings = {},
): Promise<{ directory: Directory; created: boolean }> {
  for (;;) {
    const found = await claimStream(caller, name);
    if (found) return { directory: found, created: false };
    const directory = await createStream(caller, newDirectory(caller, name, settings, region));
    if (directory) return { directory, created: true };
  }
}

/** Null if another request has just made a stream of that name. */
export async function createStream(
  caller: Caller,
  directory: Directory,
  marks: Pick<StreamEntry, "placeholder"> = {},
): Promise<Directory | null> {
  const { stream: name, incarnation } = directory;
  // The directory comes first, so that a name in the catalog with no directory always means a deleted stream.
  await directoryRegister(caller, incarnation).update((current) => current ?? directory);
  const register = nameRegister(caller, name);
  let refusal: Failure | undefined;
  const entry = await register
    .update((held) => held ?? { kind: "stream", name, incarnation, ...marks })
    .catch((error) => {
      if (!isRejection(error)) throw error;
      refusal = error;
      // One copy of the catalog is full, but another that was asked as well may still take the name.
      return register.readWithBarrier();
    });
  if (entry?.incarnation === incarnation) return directory;
  await succeeds(() => directoryRegister(caller, incarnation).update(() => null));
  if (entry?.kind === "query") throw nameTaken(name, "query");
  if (!entry && refusal) throw refusal;
  return null;
}

export async function putStream(
  caller: Caller,
  name: string,
  change: SettingsChange,
  region: Region,
): Promise<{ directory: Directory; created: boolean; warnings: string[] }> {
  const found = await ensureStream(caller, name, region, changeSettings({}, change));
  if (found.created) return { ...found, warnings: [] };
  const retimed = change.lateness !== undefined || change.clock !== undefined;
  const oldest = retimed ? (await describeStream(caller, found.directory)).tally.oldest : Number.POSITIVE_INFINITY;
  const directory = await changeDirectory(caller, found.directory.incarnation, (current) =>
    withSettings(current, changeSettings(current.settings, change), oldest, caller.now()),
  );
  if (!directory) throw failureOf(gone);
  if (retimed || change.retention !== undefined || change.wait !== undefined) {
    await fanOut(directory.queries, (query) => configureOperator(caller, directory, query));
  }
  const warnings = retimed ? retimingWarnings(found.directory, directory, oldest, caller.now()) : [];
  return { directory, created: false, warnings };
}

export async function describeStream(caller: Caller, directory: Directory): Promise<StreamTotals> {
  await flushLeaves(caller, directory);
  return askRendezvous(caller, directory, "describe", {});
}

export async function listStreams(caller: Caller): Promise<Directory[]> {
  const entries = (await catalogEntries(caller)).filter(({ kind }) => kind === "stream");
  const directories = await fanOut(entries, ({ incarnation }) => readDirectory(caller, incarnation));
  return directories.filter((directory) => directory !== null);
}

/** Returns once every window that ends by `through` is closed and in its history, in queries over queries too. */
export async function sealStream(caller: Caller, name: string, through: number): Promise<void> {
  const found = await requireStream(caller, name);
  const sealing = ({ settings, lateBefore }: Directory) => {
    if (settings.clock === "manual") return through > lateBefore ? { lateBefore: through } : null;
    const message = `Stream ${name} is on the wall clock, which closes its windows. Only "clock": "manual" is sealed.`;
    throw new Failure(409, "wall_clock", message);
  };
  await changeDirectory(caller, found.incarnation, sealing, { drain: true });
  // A leaf that could not be drained has been deposed meanwhile, and the rendezvous must know to keep panes for it.
  const directory = await readDirectory(caller, found.incarnation);
  if (!directory) throw failureOf(gone);
  await askRendezvous(caller, directory, "configure", { directory });
  while (!(await askRendezvous(caller, directory, "seal", { through })).done);
  const read = Object.values(directory.feeds).filter(({ demand: wanted }) => wanted !== null);
  await walkOperators(
    caller,
    read.map(({ operator }) => operator),
    "flush",
  );
}

/** Deletes the stream's queries and alerts with it, and all that reads those, unless one of them reads another stream too. */
export async function deleteStream(caller: Caller, name: string): Promise<void> {
  const entry = await nameRegister(caller, name).read();
  if (entry?.kind !== "stream") throw notFound("stream", name);
  const going = queriesOver(await Dependents.read(caller), entry.incarnation);
  const names = new Set(going.map((query) => query.name));
  const mixed = going.filter(({ inputs }) => inputs.some((input) => !names.has(input.name))).map((query) => query.name);
  if (mixed.length > 0 && (await readDirectory(caller, entry.incarnation)))
    throw inUse(`Stream ${name} is read together with another by ${formatNames(mixed)}. Delete or change those first.`);
  await erase(caller, entry);
}

function queriesOver(dependents: Dependents, incarnation: string): QueryEntry[] {
  return dependents.withReaders(dependents.queries.filter(({ stream }) => stream?.incarnation === incarnation));
}

/** Each step can be repeated, and the name goes last, so whoever next meets it can finish an interrupted deletion. */
async function erase(caller: Caller, { name, incarnation }: StreamEntry): Promise<void> {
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

export function newDirectory(caller: Caller, stream: string, settings: Settings, region: Region): Directory {
  const incarnation = randomId(caller);
  const host = nearestHost(caller, settings.region ?? region);
  const { replicas, replicaPlacement } = tuningOf(settings);
  return {
    version: 1,
    configVersion: 1,
    stream,
    incarnation,
    createdAt: caller.now(),
    deleted: false,
    settings,
    lateBefore: earliestMs,
    rendezvous: rendezvousName(incarnation, { id: 1, host }),
    succession: firstSuccession(
      replicas > 0 ? replicaHosts(CostSpace.of(caller.geography.seed), host, replicaPlacement)[0] : undefined,
    ),
    tree: initialTree(host),
    queries: [],
    foldsVersion: 1,
    watches: [],
    feeds: {},
    matching: noMatching,
  };
}

/** The stream that a plan reads. Naming one creates it as a placeholder, with a warning, since the name may be a slip. */
export async function streamOf(
  caller: Caller,
  { from }: Pick<Plan, "from">,
  region: Region,
): Promise<{ directory: Directory; warnings: string[] }> {
  for (;;) {
    const entry = await nameRegister(caller, from).read();
    const found = await directoryOf(caller, entry);
    if (found)
      return {
        directory: found,
        warnings: entry?.kind === "stream" && entry.placeholder ? [placeholderWarning(from)] : [],
      };
    const directory = await createStream(caller, newDirectory(caller, from, {}, region), { placeholder: true });
    if (directory) return { directory, warnings: [`${creationWarning(from)} ${givesWay}`] };
  }
}

const givesWay = "Until it is used, a query may take its name, and is then read in its place.";

export function creationWarning(stream: string): string {
  return `Stream ${stream} did not exist, and has been created with the default settings.`;
}

export function placeholderWarning(stream: string): string {
  return `Nothing has been sent to stream ${stream}, which exists only because SQL named it. ${givesWay}`;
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
