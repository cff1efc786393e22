/* The demo's sun, which circles the equator. It follows from the time, so the fleet and the dashboard's map agree. */

export const dayMs = 90_000;

/** Where it is noon, in degrees east. */
export function sunLongitude(timeMs: number): number {
  return 180 - (360 * (timeMs % dayMs)) / dayMs;
}

/** 1 at noon, 0 at dawn and dusk, and -1 at midnight. */
export function sunHeight(longitude: number, timeMs: number): number {
  return Math.cos(((longitude - sunLongitude(timeMs)) * Math.PI) / 180);
}
