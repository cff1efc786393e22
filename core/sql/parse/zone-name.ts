import { LRUCache } from "lru-cache";
import { Temporal } from "temporal-polyfill";
import { excerpt, invalid } from "../error.ts";
import { nearest } from "../suggest.ts";

/** Looking a zone up is slow, and a query's text is compiled wherever it goes. */
const spellings = new LRUCache<string, string>({ max: 256 });

/** Current names that `Intl` accepts, but lists only in their older form. */
const renamedZones = [
  "Asia/Kolkata",
  "Asia/Kathmandu",
  "Asia/Ho_Chi_Minh",
  "Asia/Yangon",
  "Europe/Kyiv",
  "America/Nuuk",
];

/** Abbreviations are not zones, and look nothing like those that they stand for. */
const abbreviations: [pattern: RegExp, zone: string][] = [
  [/^P[SD]?T$/i, "America/Los_Angeles"],
  [/^M[SD]?T$/i, "America/Denver"],
  [/^C[SD]?T$/i, "America/Chicago"],
  [/^E[SD]?T$/i, "America/New_York"],
  [/^BST$/i, "Europe/London"],
  [/^CEST$/i, "Europe/Berlin"],
  [/^EEST$/i, "Europe/Athens"],
  [/^IST$/i, "Asia/Kolkata"],
  [/^JST$/i, "Asia/Tokyo"],
  [/^AE[SD]T$/i, "Australia/Sydney"],
];

/** A time zone's name in its proper letter case. An unknown one is refused, with the nearest that exists. */
export function readZone(written: string, offset: number): string {
  if (/^(etc\/)?(utc|gmt)$/i.test(written)) return "UTC";
  const name = spellings.get(written) ?? lookUp(written);
  if (!name)
    throw invalid(`There is no time zone '${excerpt(written)}'. Did you mean '${nearestZone(written)}'?`, offset);
  spellings.set(written, name);
  return name;
}

function lookUp(written: string): string | undefined {
  try {
    return new Temporal.ZonedDateTime(0n, written).timeZoneId;
  } catch {
    return undefined;
  }
}

/** Goes by the city alone, since the region is what people most often leave out or guess. */
function nearestZone(written: string): string {
  const abbreviated = abbreviations.find(([pattern]) => pattern.test(written));
  if (abbreviated) return abbreviated[1];
  // The zones of fixed offsets have the opposite sign in their names.
  const [, sign, hours] = /^(?:utc|gmt)([+-])0?([1-9]|1[0-2])(?::00)?$/i.exec(written) ?? [];
  if (hours) return `Etc/GMT${sign === "+" ? "-" : "+"}${hours}`;
  const cityOf = (zone: string) => zone.slice(zone.lastIndexOf("/") + 1).replaceAll(" ", "_");
  const zones = ["UTC", ...renamedZones, ...Intl.supportedValuesOf("timeZone")];
  const city = nearest(cityOf(written), zones.map(cityOf));
  return zones.find((zone) => cityOf(zone) === city)!;
}
