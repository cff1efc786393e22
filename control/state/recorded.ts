import { askLeaves } from "../../cluster/directory/client.ts";
import { succeeds } from "../../cluster/errors.ts";
import { askRendezvous } from "../../cluster/failure-detection/failover-client.ts";
import type { TimeSpan } from "../../core/archive/spans.ts";
import { doubtOf, type SourceRecord, valuesIn } from "../../core/protocol/data/sources.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { SourceValues } from "../../core/protocol/messages/scanner.ts";
import { earliestMs } from "../../core/protocol/time.ts";
import { charactersOfValues, newestValues, type TimedValue } from "../../core/state/values.ts";
import { type Reader, View } from "../archive/view.ts";
import { listSources, type SourceQuery } from "../streams/sources.ts";
import { describeStream } from "../streams/streams.ts";

export type Found = SourceValues & { complete: boolean };

/**
 * The newest values from `fromMs` on of a page of sources, from the leaves' records. The archive is read only for the
 * sources whose records may lack some. Undefined if some sources' records have been dropped.
 */
export async function recordedValues(
  reader: Reader,
  page: Pick<SourceQuery, "after" | "limit" | "only">,
  fromMs: number,
): Promise<Found | undefined> {
  const listed = await listSources(reader.caller, reader.directory, { ...page, wanted: () => true });
  if (listed.dropped) return undefined;
  const doubted = listed.sources.filter((record) => (doubtOf(record) ?? fromMs - 1) >= fromMs);
  const found = doubted.length > 0 ? await resolve(reader, doubted, fromMs) : undefined;
  const scanned = new Map(found?.sources);
  const through = found?.through ?? listed.next;
  const sources = listed.sources
    .filter(({ id }) => through === null || id <= through)
    .map((record): [string, TimedValue[]] => {
      const values = newestValues([...(scanned.get(record.id) ?? []), ...valuesIn(record)]);
      return [record.id, values.filter(([, , time]) => time >= fromMs)];
    });
  return { sources, through, complete: listed.complete && (found?.complete ?? true) };
}

/** Finds in the archive what records may lack, and tells the leaves, so that it need not be looked for again. */
async function resolve(reader: Reader, doubted: SourceRecord[], fromMs: number): Promise<Found | undefined> {
  const { caller, directory } = reader;
  // The list of fields may be an epoch behind, which matters only if a record has had no room for a new one.
  const mayBeFull = doubted.some(({ lastReading, earlier }) => lastReading?.cut || earlier?.length);
  const totals = await (mayBeFull
    ? describeStream(caller, directory)
    : askRendezvous(caller, directory, "describe", {}));
  const sentFields = totals.sentFields ?? totals.tally.fields.map(({ name }) => name);
  const fields = sentFields.length < limits.fieldsListedMax ? ["time", ...sentFields] : undefined;
  const lacking = doubted.filter((record) => {
    const sure = new Set(valuesIn(record).flatMap(([name, , time]) => (time >= doubtOf(record)! ? [name] : [])));
    return !fields?.every((name) => sure.has(name));
  });
  if (lacking.length === 0) return undefined;

  // These are read before the scan, so that a leaf can tell if a deletion has overtaken it.
  const counts = await askLeaves(caller, directory, "deletions", { directoryVersion: directory.version });
  const span: TimeSpan = { from: fromMs, to: Math.floor(Math.max(...lacking.map((record) => doubtOf(record)!))) + 1 };
  const view = await View.open(reader, span);
  const found = await newestIn(view, { from: "", limit: lacking.length, sources: lacking.map(({ id }) => id), fields });
  if (!found.complete || fromMs > earliestMs) return found;

  const values = new Map(found.sources);
  const sources = lacking
    .filter(({ id }) => found.through === null || id <= found.through)
    .map((record) => ({ id: record.id, through: doubtOf(record)!, values: values.get(record.id) ?? [] }))
    .filter((each) => charactersOfValues(each.values) <= limits.lastReadingCharactersMax);
  const deletions = Object.fromEntries(counts.map(({ leaf, count }) => [leaf, count]));
  const request = { directoryVersion: directory.version, deletions, sources };
  if (sources.length > 0) await succeeds(() => askLeaves(caller, directory, "resolveSources", request));
  return found;
}

export async function newestIn(view: View, request: Parameters<View["newest"]>[0]): Promise<Found> {
  for await (const found of view.newest(request)) return { ...found, complete: view.complete };
  return { sources: [], through: null, complete: view.complete };
}
