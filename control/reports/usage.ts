import { fetchDirectory } from "../../cluster/directory/fetch.ts";
import { listOperatorLocations } from "../../cluster/operators/client.ts";
import { standbysOf } from "../../cluster/operators/locator.ts";
import { catalogEntries } from "../../cluster/registers/client.ts";
import { append } from "../../core/lists.ts";
import { stopMatching } from "../../core/matching/partition/partitions.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { ObjectRole } from "../../core/protocol/messages/messages.ts";
import { watchdogName } from "../../core/protocol/messages/watchdog.ts";
import type { CatalogEntry, Directory, StreamEntry } from "../../core/protocol/metadata/directory.ts";
import * as names from "../../core/protocol/names.ts";
import { addDays, type Usage } from "../../core/usage/days.ts";
import { fanOut } from "../../runtime/calls.ts";
import type { Caller } from "../../runtime/port.ts";
import { withTimeBudget } from "../../runtime/time-budget.ts";
import { listAlerts } from "../alerts/alerts.ts";

export interface Total extends Usage {
  /** False if an object did not answer, so that its share is missing. */
  complete: boolean;
  createdAt: number;
}

export interface UsagePage {
  streams: (Total & { name: string })[];
  /** Objects that serve all streams. Only the first page has this. */
  shared: Total | null;
  next: string | null;
}

type Address = [role: ObjectRole, name: string];

/** Sums the usage of every object, for a page of the streams whose names sort after `after`. */
export async function readUsage(caller: Caller, after: string | null): Promise<UsagePage> {
  const entries = await catalogEntries(caller);
  const all = entries.filter((entry): entry is StreamEntry => entry.kind === "stream" && entry.name > (after ?? ""));
  const listed = all.slice(0, limits.usageStreamsPerPageMax);
  const operators = await operatorsByStream(caller, entries);
  const hurried = withTimeBudget(caller, limits.usageMsMax);
  const found = await fanOut(listed, ({ incarnation }) => fetchDirectory(hurried, incarnation));
  const directories = found.flatMap((reply) => (reply.ok ? [reply.directory] : []));

  const meters: [Total, Address][] = [];
  const totalOf = (addresses: Address[], createdAt: number, complete = true) => {
    const total: Total = { days: {}, bytesStored: 0, bucketBytes: 0, complete, createdAt };
    for (const address of addresses) meters.push([total, address]);
    return total;
  };
  const streams = listed.flatMap(({ name, incarnation }, index) => {
    const reply = found[index]!;
    if (!reply.ok) return reply.code === "gone" ? [] : [{ name, total: totalOf([], 0, false) }];
    const addresses = [...objectsOf(reply.directory), ...(operators.get(incarnation) ?? [])];
    return [{ name, total: totalOf(addresses, reply.directory.createdAt) }];
  });
  const oldest = Math.min(caller.now(), ...directories.map(({ createdAt }) => createdAt));
  const shared =
    after === null ? totalOf([...sharedObjects(caller, directories), ...(operators.get(null) ?? [])], oldest) : null;

  await fanOut(meters, async ([total, [role, name]]) => {
    const reply = await hurried.call(role, name, "usage", {});
    total.complete &&= reply.ok;
    if (!reply.ok) return;
    addDays(total.days, reply.days);
    total.bytesStored += reply.bytesStored;
    // An object that still runs an earlier release does not say.
    total.bucketBytes += reply.bucketBytes ?? 0;
  });
  const next = all.length > listed.length ? listed.at(-1)!.name : null;
  return { streams: streams.map(({ name, total }) => ({ name, ...total })), shared, next };
}

/** Scanners are left out: each soon erases itself, and its counts pass to the directory. */
export function objectsOf({ incarnation, tree, rendezvous, succession, matching }: Directory): Address[] {
  const cells = tree.cells.flatMap((cell) => [cell, ...(cell.replicas ?? [])]);
  return [
    ...copiesOf("directory", names.directoryName(incarnation)),
    ["rendezvous", rendezvous],
    ...succession.replicas.map((replica): Address => ["rendezvous", names.rendezvousName(incarnation, replica)]),
    ...cells.map((cell): Address => ["cell", names.cellName(incarnation, cell)]),
    ...stopMatching(matching).retiring.map((matcher): Address => ["matcher", names.matcherName(incarnation, matcher)]),
  ];
}

/** A gateway that watches none of these streams is missed until it is erased and its counts pass to the catalog. */
function sharedObjects({ geography }: Caller, directories: Directory[]): Address[] {
  const volumes = [names.catalogName, names.locationsName, names.alertsName, names.tokensName];
  const gateways = new Set(directories.flatMap(({ watches }) => watches.map(({ gateway }) => gateway)));
  return [
    ...volumes.flatMap((volume) => copiesOf("catalog", volume)),
    ...geography.seed.hosts.map(({ location }): Address => ["region", names.regionName(location)]),
    ["watchdog", watchdogName],
    ...[...gateways].map((gateway): Address => ["gateway", gateway]),
  ];
}

function copiesOf(role: ObjectRole, register: string): Address[] {
  return names.registerHosts.map((_, copy) => [role, names.copyName(register, copy)]);
}

/** Groups operators by the incarnation of the stream that they read. Those that read queries are under null. */
async function operatorsByStream(caller: Caller, entries: CatalogEntry[]): Promise<Map<string | null, Address[]>> {
  const [alerts, locations] = await Promise.all([listAlerts(caller), listOperatorLocations(caller)]);
  const known = new Map<string, { operator: string; stream: string | null }>();
  const streamOf = (operator: string) => known.get(names.incarnationOf(operator))?.stream ?? null;
  const note = (operator: string, stream: string | null) =>
    known.set(names.incarnationOf(operator), { operator, stream });
  for (const entry of entries) if (entry.kind === "query") note(entry.operator, entry.stream?.incarnation ?? null);
  for (const { operator, rule } of alerts)
    note(operator, rule.kind === "silence" ? rule.stream.incarnation : streamOf(rule.query.operator));
  for (const { operator } of locations) note(operator, streamOf(operator));

  const byStream = new Map<string | null, Address[]>();
  for (const { operator, stream } of known.values()) append(byStream, stream, ["operator", operator]);
  for (const location of locations)
    for (const standby of standbysOf(location)) append(byStream, streamOf(standby), ["operator", standby]);
  return byStream;
}
