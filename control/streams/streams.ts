import { changeDirectory, flushLeaves, readDirectory } from "../../cluster/directory/client.ts";
import { Failure, failureOf, nameTaken, notFound, succeeds } from "../../cluster/errors.ts";
import { askRendezvous } from "../../cluster/failure-detection/failover-client.ts";
import { walkOperators } from "../../cluster/operators/client.ts";
import { nearestHost } from "../../cluster/placement/placer.ts";
import { catalogEntries, directoryRegister, nameRegister } from "../../cluster/registers/client.ts";
import { replicaHosts } from "../../core/cost-space/placement/replicas.ts";
import { CostSpace } from "../../core/cost-space/space.ts";
import { noMatching } from "../../core/matching/partition/partitions.ts";
import type { StreamTotals } from "../../core/protocol/messages/messages.ts";
import { gone } from "../../core/protocol/messages/reply.ts";
import type { CatalogEntry, Directory, StreamEntry } from "../../core/protocol/metadata/directory.ts";
import { type Settings, tuningOf } from "../../core/protocol/metadata/settings.ts";
import { rendezvousName } from "../../core/protocol/names.ts";
import type { Region } from "../../core/protocol/regions.ts";
import { earliestMs } from "../../core/protocol/time.ts";
import type { Plan } from "../../core/sql/plan/plan.ts";
import { firstSuccession } from "../../core/tree/succession.ts";
import { initialTree } from "../../core/tree/tree.ts";
import { fanOut, randomId } from "../../runtime/calls.ts";
import type { Caller } from "../../runtime/port.ts";
import { isRejection } from "../queries/admission.ts";
import { isQuery } from "../queries/installation.ts";
import { eraseStream } from "./deletion.ts";

/** Null if there is no such stream. A deletion that was interrupted is finished on the way. */
export async function findStream(caller: Caller, name: string): Promise<Directory | null> {
  return directoryOf(caller, await nameRegister(caller, name).read());
}

/** As `findStream`, for a caller that will write to the stream or configure it. A placeholder becomes a real stream. */
export async function findStreamForWrite(caller: Caller, name: string): Promise<Directory | null> {
  const entry = await nameRegister(caller, name).update((held) =>
    held?.kind === "stream" && held.placeholder ? { kind: "stream", name, incarnation: held.incarnation } : held,
  );
  return directoryOf(caller, entry);
}

/** As `findStream`, for an entry that has been read already. */
export async function directoryOf(caller: Caller, entry: CatalogEntry | null): Promise<Directory | null> {
  if (entry?.kind !== "stream") return null;
  const directory = await readDirectory(caller, entry.incarnation);
  // If a query has just taken a placeholder's name, the queries that named the placeholder must not be deleted.
  if (!directory && !(entry.placeholder && (await isQuery(caller, entry.name)))) await eraseStream(caller, entry);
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
    const found = await findStreamForWrite(caller, name);
    if (found) return { directory: found, created: false };
    const directory = await createStream(caller, newDirectory(caller, name, settings, region));
    if (directory) return { directory, created: true };
  }
}

/** Null if another request has just made a stream of that name. */
async function createStream(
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
  const feeding = Object.values(directory.feeds).flatMap(({ operator, demand }) => (demand === null ? [] : [operator]));
  await walkOperators(caller, feeding, "flush");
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
    unarchived: null,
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

/** The stream that a plan reads. A missing one is created as a placeholder, with a warning in case of a typo. */
export async function streamOf(
  caller: Caller,
  { from }: Pick<Plan, "from">,
  region: Region,
): Promise<{ directory: Directory; warnings: string[] }> {
  for (;;) {
    const entry = await nameRegister(caller, from).read();
    const found = await directoryOf(caller, entry);
    const isPlaceholder = entry?.kind === "stream" && entry.placeholder;
    if (found) return { directory: found, warnings: isPlaceholder ? [placeholderWarning(from)] : [] };
    const directory = await createStream(caller, newDirectory(caller, from, {}, region), { placeholder: true });
    if (directory) return { directory, warnings: [`${creationWarning(from)} ${placeholderNote}`] };
  }
}

const placeholderNote = "Until it is used, a query may take its name, and is then read in its place.";

export function creationWarning(stream: string): string {
  return `Stream ${stream} did not exist, and has been created with the default settings.`;
}

export function placeholderWarning(stream: string): string {
  return `Nothing has been sent to stream ${stream}, which exists only because SQL named it. ${placeholderNote}`;
}
