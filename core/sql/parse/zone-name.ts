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
  const cityOf = (zone: string) => zone.slice(zone.lastIndexOf("/") + 1).replaceAll(" ", "_");
  const zones = ["UTC", ...renamedZones, ...Intl.supportedValuesOf("timeZone")];
  const city = nearest(cityOf(written), zones.map(cityOf));
  return zones.find((zone) => cityOf(zone) === city)!;
}
