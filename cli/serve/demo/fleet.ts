import type { Region } from "../../../core/protocol/regions.ts";
import { sunHeight } from "./sun.ts";

export interface Farm {
  site: string;
  region: Region;
  longitude: number;
  panelCount: number;
  /** At noon, in °C. */
  warmest: number;
}

export const farms: readonly Farm[] = [
  { site: "mildura", region: "oc", longitude: 142, panelCount: 36, warmest: 52 },
  { site: "pune", region: "apac", longitude: 74, panelCount: 48, warmest: 56 },
  { site: "konin", region: "eeur", longitude: 18, panelCount: 30, warmest: 36 },
  { site: "evora", region: "weur", longitude: -8, panelCount: 44, warmest: 46 },
  { site: "ocala", region: "enam", longitude: -82, panelCount: 40, warmest: 44 },
  { site: "mojave", region: "wnam", longitude: -118, panelCount: 52, warmest: 61 },
];

/** At night a farm sends too little to keep a cell in its region. */
const nightIntervalSeconds = 5;

/**
 * What a farm sends in the second at `timeMs`. Its panels wake one by one as the sun climbs, and report every second.
 * In the dark only the first does, now and then.
 */
export function readingsOf({ site, longitude, panelCount, warmest }: Farm, timeMs: number) {
  const light = Math.max(0, sunHeight(longitude, timeMs));
  const nightCount = Math.floor(timeMs / 1000) % nightIntervalSeconds === 0 ? 1 : 0;
  const count = light > 0 ? Math.ceil(panelCount * light) : nightCount;
  return Array.from({ length: count }, (_, index) => {
    const cloud = 0.93 + 0.05 * Math.sin(timeMs / 3000 + longitude + index / 9) + 0.02 * Math.sin(timeMs * (index + 1));
    return {
      source: `${site}-${String(index + 1).padStart(2, "0")}`,
      time: timeMs,
      synthetic: true,
      site,
      watts: Math.round(420 * light * cloud),
      temp: Number((12 + (warmest - 12) * light * cloud).toFixed(1)),
    };
  });
}
