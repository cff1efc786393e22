/**
 * Round trips between 490 PlanetLab nodes (Zhu, Liu, Niu, Li and Zhao, IEEE/ACM Transactions on Networking, 2017).
 * The data is not in this repository.
 */
import { existsSync, readFileSync } from "node:fs";

/** From the repository's root. */
const path = "../shared/data/planetlab-rtt.tsv";
const file = new URL(`../../${path}`, import.meta.url);

/**
 * `roundTrips[from][to]`, in ms. Symmetric, and zero on the diagonal. A detour is often faster than the direct route.
 */
export type RoundTrips = readonly Float64Array[];

export const hasPlanetLab = existsSync(file);
export const planetLabAbsent = `The PlanetLab round trips are absent: expected ${path}, from the repository's root.`;

/** The caller checks `hasPlanetLab` first. */
export function loadPlanetLab(): RoundTrips {
  const lines = readFileSync(file, "utf8").trim().split("\n");
  const rows = lines.map((line) => Float64Array.from(line.trim().split("\t"), Number));
  if (!rows.every((row) => row.length === rows.length && row.every((ms) => ms >= 0))) {
    throw new Error(`${path} is not a square matrix of round trips.`);
  }
  return rows;
}
