/**
 * Some minutes of the Intel Berkeley Research Lab's sensor trace (Bodik, Hong, Guestrin, Madden, Paskin and Thibaux).
 * The data is not in this repository.
 */
import { existsSync, readFileSync } from "node:fs";
import type { Arrivals } from "./workload.ts";

/** From the repository's root. */
const path = "../shared/data/intel-lab.txt";
const file = new URL(`../../../${path}`, import.meta.url);

export const hasIntelLab = existsSync(file);
export const intelLabAbsent = `The Intel Lab trace is absent: expected ${path}, from the repository's root.`;

/** For each mote, its rows in each second. The caller checks `hasIntelLab` first. */
export function loadIntelLab(): Arrivals[] {
  const rows = readFileSync(file, "utf8")
    .trim()
    .split("\n")
    .map((line) => {
      const [date, time, , mote] = line.split(" ");
      return { mote, second: Math.floor(Date.parse(`${date}T${time}Z`) / 1000) };
    });
  const seconds = rows.map(({ second }) => second);
  const [first, last] = [Math.min(...seconds), Math.max(...seconds)];
  const motes = new Map(rows.map(({ mote }) => [mote, Array<number>(last - first + 1).fill(0)]));
  for (const { mote, second } of rows) motes.get(mote)![second - first]!++;
  return [...motes.values()];
}
