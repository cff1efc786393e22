import type { Directory, InstalledQuery } from "../../core/protocol/metadata/directory.ts";
import { never } from "../../core/protocol/time.ts";
import type { Port } from "../../runtime/port.ts";
import type { PumpWork } from "../../runtime/pump.ts";
import { recheckGateways } from "./client.ts";
import { amendDirectory, type DirectoryHolder } from "./editor.ts";

/** Stops the queries that `decided` stops, if their version is the same. Returns the same directory if none changes. */
export function withStops(directory: Directory, decided: readonly InstalledQuery[]): Directory {
  const reasons = new Map(decided.flatMap(({ since, stopped }) => (stopped ? [[since, stopped]] : [])));
  const lacks = ({ since, stopped }: InstalledQuery) => !stopped && reasons.has(since);
  if (!directory.queries.some(lacks)) return directory;
  const queries = directory.queries.map((query) =>
    lacks(query) ? { ...query, stopped: reasons.get(query.since)! } : query,
  );
  return { ...directory, queries };
}

/**
 * Marks queries as stopped in the directory, and returns whether it could. Other objects learn of that with the next
 * parcel or receipt. Gateways are told directly, so that they end the subscriptions to an ad-hoc query.
 */
export async function announceStops(port: Port, holder: DirectoryHolder, decided: readonly InstalledQuery[]) {
  const written = await amendDirectory(port, holder, (current) => {
    const [next, version] = [withStops(current, decided), current.version + 1];
    return next === current ? current : { ...next, version, configVersion: version, foldsVersion: version };
  });
  const { queries, watches, incarnation } = holder.directory;
  const ending = queries.filter(({ stopped, operator }) => stopped && operator === null).map(({ id }) => id);
  const gateways = new Set(watches.filter(({ topic }) => ending.includes(topic)).map(({ gateway }) => gateway));
  if (written) port.background(recheckGateways(port, [...gateways], incarnation));
  return written;
}

/** Announces the stops of `decided` that the directory lacks, whenever there are any. */
export function stopAnnouncer(port: Port, holder: DirectoryHolder, decided: () => readonly InstalledQuery[]): PumpWork {
  return {
    dueAt: () => (withStops(holder.directory, decided()) === holder.directory ? never : 0),
    send: () => announceStops(port, holder, decided()),
  };
}
