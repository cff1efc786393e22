import { hosts, type Region, regions } from "../protocol/regions.ts";
import type { Coordinate, Geography, Site } from "./network-map.ts";

/**
 * Round trips to each of `hosts`, in order. These are medians from cloudping.co (2025) between the matching AWS
 * regions. They were not measured on Cloudflare.
 */
const publishedMs: Record<Region, readonly number[]> = {
  wnam: [0, 64, 148, 153, 170, 139],
  enam: [64, 0, 78, 93, 219, 200],
  weur: [148, 78, 0, 18, 170, 266],
  eeur: [153, 93, 18, 0, 161, 252],
  apac: [170, 219, 170, 161, 0, 95],
  oc: [139, 200, 266, 252, 95, 0],
  sam: [175, 115, 187, 205, 328, 312],
  afr: [287, 227, 150, 155, 315, 409],
  me: [256, 194, 123, 116, 91, 181],
};

/** Fitted to `publishedMs` by least squares of the relative error. A test checks the fit. */
const fitted: Record<Region, Omit<Coordinate, "error">> = {
  wnam: { point: [12, 78, -19], height: 1 },
  enam: { point: [-47, 60, 6], height: 1 },
  weur: { point: [-82, -10, 31], height: 1 },
  eeur: { point: [-80, -25, 33], height: 1 },
  apac: { point: [69, -86, -8], height: 1 },
  oc: { point: [129, -17, -43], height: 1 },
  sam: { point: [-60, 75, 7], height: 97 },
  afr: { point: [-119, -17, 46], height: 112 },
  me: { point: [-11, -119, 27], height: 1 },
};

/** Far above the error of the fit, since the figures were measured on another network. */
const error = 0.25;

function siteOf(region: Region): Site {
  const figures = hosts.map((host, index) => [host, publishedMs[region][index]!] as const);
  return {
    location: region,
    coordinate: { ...fitted[region], error },
    roundTripsMs: Object.fromEntries(figures.filter(([host]) => host !== region)),
  };
}

export const cloudflareGeography: Geography = {
  seed: {
    hosts: hosts.map((host) => ({ ...siteOf(host), load: 0 })),
    clients: regions.filter((region) => !hosts.some((host) => host === region)).map(siteOf),
  },
  degreeOf: () => 5,
  // A region has room for far more than a deployment will bring, so this only sets the scale of the load dimension.
  capacityOf: () => 1024,
};
