/** The regions in which Cloudflare runs Durable Objects. */
export const hosts = ["wnam", "enam", "weur", "eeur", "apac", "oc"] as const;
/** A place where objects run: one of `hosts` or, in the simulator, any of a thousand. */
export type Host = string;

/** Where a client can be: the hosts, and three regions that host nothing. */
export const regions = [...hosts, "sam", "afr", "me"] as const;
export type Region = (typeof regions)[number];

/** Each region's approximate centre, in degrees. */
const centres: Record<Region, { latitude: number; longitude: number }> = {
  wnam: { latitude: 39, longitude: -120 },
  enam: { latitude: 39, longitude: -80 },
  weur: { latitude: 49, longitude: 1 },
  eeur: { latitude: 51, longitude: 21 },
  apac: { latitude: 20, longitude: 108 },
  oc: { latitude: -32, longitude: 148 },
  sam: { latitude: -18, longitude: -58 },
  afr: { latitude: -5, longitude: 20 },
  me: { latitude: 27, longitude: 47 },
};

export function nearestRegion(latitude: number, longitude: number): Region {
  const radians = Math.PI / 180;
  const closeness = (region: Region) => {
    const centre = centres[region];
    const [here, there] = [latitude * radians, centre.latitude * radians];
    const apart = (longitude - centre.longitude) * radians;
    return Math.sin(here) * Math.sin(there) + Math.cos(here) * Math.cos(there) * Math.cos(apart);
  };
  return regions.reduce((best, region) => (closeness(region) > closeness(best) ? region : best));
}
