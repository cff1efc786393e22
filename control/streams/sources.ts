import { AttributeReader } from "../../cluster/attributes/reader.ts";
import { askLeaves, readDirectory } from "../../cluster/directory/client.ts";
import { Failure, failureOf } from "../../cluster/errors.ts";
import { askRendezvous } from "../../cluster/failure-detection/failover-client.ts";
import { editDirectory } from "../../cluster/registers/client.ts";
import { fieldsIn } from "../../core/archive/pruning.ts";
import { joinedFields } from "../../core/attributes/joined-batch.ts";
import type { Selection } from "../../core/protocol/data/archive.ts";
import { mergeSourceRecords, type SourceRecord } from "../../core/protocol/data/sources.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { MethodOf, RequestOf } from "../../core/protocol/messages/messages.ts";
import { gone } from "../../core/protocol/messages/reply.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { regions } from "../../core/protocol/regions.ts";
import { parseExpression } from "../../core/sql/parse/parse.ts";
import { hasForgotten } from "../../core/tree/cell-failover.ts";
import { bucketOf, ownerOf, slotOf } from "../../core/tree/slots.ts";
import { hasLeafAway, isAway, labelOf, leavesOf } from "../../core/tree/tree.ts";
import type { Caller } from "../../runtime/port.ts";
import { forgetGroupsOf } from "../alerts/groups.ts";

/** Calls to leaves for one page of sources. A filter that matches few then gives a short page, and a `next`. */
const callsPerPageMax = 500;
/** Records asked of a leaf beyond its share of a page: usually, and once a filter has left the page short. */
const spareRecords = { usual: 16, filtered: 500 };

export interface SourceQuery {
  /** The id that the page before ended with. */
  after: string | null;
  limit: number;
  wanted(source: SourceRecord): boolean;
  /** Only these ids, which must be sorted. The records between them are skipped. */
  only?: string[] | undefined;
  /** A condition that will be tested on the last readings. They get the present values of the attributes that it reads. */
  joining?: string | undefined;
}

/**
 * Lists sources by id. The records of a source that has sent from several regions are merged. `complete` is false while
 * a leaf is away, since its records are missing. `dropped` says that some are missing for good: a leaf has had no room
 * for them, or has been abandoned.
 */
export function listSources(caller: Caller, directory: Directory, query: SourceQuery) {
  return withStableOwners(caller, directory, async (current) => {
    const { sources: records, next, overflowed } = await pageOfSources(caller, current, query);
    const sources = await joined(caller, current, records, query.joining);
    const dropped = overflowed || current.sourcesDropped === true || current.tree.abandoned !== undefined;
    return { sources, next, dropped, complete: !hasLeafAway(current.tree) };
  });
}

async function joined(caller: Caller, directory: Directory, records: SourceRecord[], where: string | undefined) {
  const fields = directory.attributes && where !== undefined ? fieldsIn([parseExpression(where)]) : [];
  const attributes = AttributeReader.of(caller, directory, fields, (request) =>
    askRendezvous(caller, directory, "findAttributes", request),
  );
  if (!attributes) return records;
  const sources: SourceRecord[] = [];
  for await (const history of attributes.historiesOf(records.map(({ id }) => id))) {
    const { lastReading: last, ...record } = records[sources.length]!;
    const lastReading = last && { ...last, fields: joinedFields(last.fields, history, caller.now(), attributes.names) };
    sources.push({ ...record, lastReading });
  }
  return sources;
}

async function pageOfSources(
  caller: Caller,
  directory: Directory,
  { after, limit, wanted, only }: SourceQuery,
): Promise<{ sources: SourceRecord[]; next: string | null; overflowed: boolean }> {
  const leaves = leavesOf(directory.tree);
  const sources: SourceRecord[] = [];
  const share = Math.min(limit, Math.ceil((2 * limit) / leaves.length));
  let reached = after;
  let overflowed = false;
  let wantedOfEach = share + spareRecords.usual;
  for (let calls = 0; calls < callsPerPageMax; calls += leaves.length) {
    const start = reached === null ? "" : `${reached}\0`;
    const from = only ? only.find((id) => id >= start) : start;
    if (from === undefined) return { sources, next: null, overflowed };
    const range = { from, limit: only ? share + spareRecords.usual : wantedOfEach };
    const pages = await askLeaves(caller, directory, "sources", { directoryVersion: directory.version, ...range });
    overflowed ||= pages.some((page) => page.overflowed);
    // The list is complete only up to the lowest id at which a leaf stopped.
    reached = pages.flatMap(({ through }) => through ?? []).sort()[0] ?? null;
    const complete = pages.flatMap(({ records }) => records).filter(({ id }) => reached === null || id <= reached);
    const found = mergeById(complete);
    const kept = found.filter((record) => only?.includes(record.id) !== false && wanted(record));
    sources.push(...kept);
    if (sources.length > limit) return { sources: sources.slice(0, limit), next: sources[limit - 1]!.id, overflowed };
    if (reached === null) break;
    // Without a filter, the page is short because one leaf has more than its share, and that may have all the rest.
    const lacking = limit - sources.length;
    wantedOfEach = kept.length < found.length ? 2 * share + spareRecords.filtered : lacking + spareRecords.usual;
  }
  return { sources, next: reached, overflowed };
}

export async function findSource(
  caller: Caller,
  directory: Directory,
  id: string,
): Promise<SourceRecord & { complete: boolean }> {
  const { source, complete } = await lookUpSource(caller, directory, id);
  if (!source) throw sourceNotFound(directory, id, complete);
  return { ...source, complete };
}

/**
 * Deletes a source's record and its groups in alerts, and has any leaf that is away drop its record when it is back.
 * The source's readings still count, and are still dropped as duplicates if they are sent again.
 */
export async function forgetSource(caller: Caller, directory: Directory, id: string): Promise<void> {
  const { source, complete } = await lookUpSource(caller, directory, id);
  if (!source && complete) throw sourceNotFound(directory, id, complete);
  // The record goes last, so that a request which fails can be sent again.
  await forgetGroupsOf(caller, directory, id);
  await withStableOwners(caller, directory, async (known) => {
    const current = hasLeafAway(known.tree) ? await forgetAtLeavesAway(caller, known, id) : known;
    await askOwners(caller, current, id, "forgetSource", { directoryVersion: current.version, id });
  });
}

/** The leaves that take those leaves' records must know the directory that this returns. */
async function forgetAtLeavesAway(caller: Caller, { incarnation }: Directory, source: string): Promise<Directory> {
  const directory = await editDirectory(caller, incarnation, { type: "forget", source });
  if (!directory) throw failureOf(gone);
  const full = directory.tree.cells.find((cell) => isAway(cell) && !hasForgotten(cell.deposed, source));
  if (!full) return directory;
  const message = `${limits.forgottenWhileAwayMax} sources have been forgotten while ${labelOf(full.id)} is away (forgottenWhileAwayMax). Wait for it, or abandon it.`;
  throw new Failure(503, "unavailable", message);
}

function lookUpSource(caller: Caller, directory: Directory, id: string) {
  return withStableOwners(caller, directory, async (current) => {
    const pages = await askOwners(caller, current, id, "sources", {
      directoryVersion: current.version,
      from: id,
      limit: 1,
    });
    const [source] = mergeById(pages.flatMap(({ records }) => records).filter((record) => record.id === id));
    return { source, complete: !hasLeafAway(current.tree) };
  });
}

function sourceNotFound({ stream }: Directory, id: string, complete: boolean): Failure {
  const doubt = complete ? "" : " A part of the stream that may know it cannot be reached.";
  const message = `Stream ${stream} has no source ${JSON.stringify(id.slice(0, 200))}.${doubt}`;
  return new Failure(404, "source_not_found", message, complete ? {} : { complete });
}

/** Has no source's record keep a value of a reading that the deletion `id` has picked. */
export async function forgetReadings(
  caller: Caller,
  directory: Directory,
  id: string,
  selection: Selection,
): Promise<void> {
  await withStableOwners(caller, directory, (current) =>
    askLeaves(caller, current, "forgetReadings", { directoryVersion: current.version, id, selection }),
  );
}

/** Does `work` again if slots changed hands meanwhile, since it may then have asked the wrong leaves. */
async function withStableOwners<Output>(
  caller: Caller,
  first: Directory,
  work: (directory: Directory) => Promise<Output>,
): Promise<Output> {
  let directory = first;
  for (let attempt = 0; attempt < 8; attempt++) {
    const output = await work(directory);
    const current = await readDirectory(caller, directory.incarnation);
    if (!current) throw failureOf(gone);
    if (JSON.stringify(current.tree.owners) === JSON.stringify(directory.tree.owners)) return output;
    directory = current;
  }
  throw new Failure(503, "unavailable", "The stream's sources are moving between cells. Send the request again.");
}

function askOwners<Method extends MethodOf<"cell">>(
  caller: Caller,
  directory: Directory,
  source: string,
  method: Method,
  request: RequestOf<"cell", Method>,
) {
  const owners = regions.map((region) => ownerOf(directory.tree.owners, slotOf(region, bucketOf(source))));
  return askLeaves(caller, directory, method, request, ({ id }) => owners.includes(id));
}

/**
 * Leaves out a record that has only counts: its source has been forgotten, or its own record is at a leaf that is away.
 */
function mergeById(records: SourceRecord[]): SourceRecord[] {
  const byId = new Map<string, SourceRecord>();
  for (const record of records) byId.set(record.id, mergeSourceRecords(byId.get(record.id), record));
  return [...byId.keys()]
    .sort()
    .map((id) => byId.get(id)!)
    .filter(({ lastSeen, lastProblem }) => lastSeen !== null || lastProblem !== null)
    .map((record) => ({ ...record, counts: { ...record.counts, accepted: Math.max(0, record.counts.accepted) } }));
}
