import { fetchDirectory } from "../../cluster/directory/fetch.ts";
import { standbysOf } from "../../cluster/operators/locator.ts";
import { objectsOf } from "../../control/reports/usage.ts";
import type { ObjectRole } from "../../core/protocol/messages/messages.ts";
import type { OperatorLocation } from "../../core/protocol/messages/operators.ts";
import type { AlertEntry } from "../../core/protocol/metadata/alerts.ts";
import type { CatalogEntry } from "../../core/protocol/metadata/directory.ts";
import { alertsName, catalogName, cellName, incarnationOf, locationsName } from "../../core/protocol/names.ts";
import type { Caller } from "../../runtime/port.ts";

/** An object is pinged, unless it has been abandoned: that one is erased. */
export type Address = [role: ObjectRole, name: string, abandoned?: true];

/** A volume of the catalog, and the objects that each of its entries leads to. */
export interface TargetList<Entry = never> {
  volume: string;
  keyOf(entry: Entry): string;
  objectsOf(entry: Entry, caller: Caller): Address[] | Promise<Address[]>;
}

const alertsOf = (kind: AlertEntry["rule"]["kind"]): TargetList<AlertEntry> => ({
  volume: alertsName,
  keyOf: ({ name }) => name,
  objectsOf: ({ rule, operator }) => (rule.kind === kind ? [["operator", operator]] : []),
});

const streamsAndQueries: TargetList<CatalogEntry> = {
  volume: catalogName,
  keyOf: ({ name }) => name,
  async objectsOf(entry, caller) {
    if (entry.kind === "query") return [["operator", entry.operator]];
    const found = await fetchDirectory(caller, entry.incarnation);
    if (!found.ok) return [];
    const gateways = new Set(found.directory.watches.map(({ gateway }) => gateway));
    return [
      // A directory has no deadline while its stream exists.
      ...objectsOf(found.directory).filter(([role]) => role !== "directory"),
      ...(found.directory.tree.abandoned ?? []).map(
        (leaf): Address => ["cell", cellName(entry.incarnation, leaf), true],
      ),
      ...[...gateways].map((gateway): Address => ["gateway", gateway]),
    ];
  },
};

/** Standbys, joins and queries that have no name are listed nowhere else. */
const operatorLocations: TargetList<OperatorLocation> = {
  volume: locationsName,
  keyOf: ({ operator }) => incarnationOf(operator),
  objectsOf: (location) =>
    [...(location.signature ? [location.operator] : []), ...standbysOf(location)].map((name) => ["operator", name]),
};

/** Nothing but its alarm ever wakes a silence alert. */
export const alertLists: TargetList[] = [alertsOf("silence")];
export const otherLists: TargetList[] = [streamsAndQueries, operatorLocations, alertsOf("results")];
