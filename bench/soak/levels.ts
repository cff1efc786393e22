import { limits } from "../../core/protocol/limits.ts";
import type { ObjectRole } from "../../core/protocol/messages/messages.ts";
import { roles } from "../../durable-objects/roles.ts";
import { cacheBytesMax } from "../../runtime/cache/cache.ts";
import type { Line } from "../../sim/experiments/support/report.ts";
import { quantile } from "../harness/figures.ts";
import type { Heap } from "./heap.ts";
import { horizons } from "./horizons.ts";
import type { Server } from "./server.ts";
import { storedBytes } from "./storage.ts";
import { pointsMin, trendOf } from "./trend.ts";

const allRoles = Object.keys(roles) as ObjectRole[];
/**
 * These roles are always active, so finding none of one means that the measurement is broken. Others may be evicted.
 */
const busyRoles: ObjectRole[] = ["cell", "gateway", "matcher", "rendezvous", "operator"];
/** The time after a kill until every subscriber is back and the code is compiled again. */
const recoveryMs = 60_000;
/** A leaf keeps its last 512 answers, and the longest-lived leaf gives two a second. */
const answersFillMs = 256_000;
/** By then identities, panes and history have all begun to expire. */
const storageFillMs = horizons.retentionMs + 60_000;
/** The log is dropped in segments, so it runs a little past its limit. */
const gatewaysFillMs = limits.gatewayLogMs + 30_000;
/** What a level may rise by over the run, since numbers gain digits and code is still compiled. */
const slack = { share: 0.03, bytes: 100_000 };
/** Samples so noisy that they could hide a rise of this size prove nothing. */
const blur = { share: 0.5, bytes: 1_000_000 };
/** A cache only estimates the size of its values, so its real size may be this much larger. */
const estimates = { factor: 2, bytes: 500_000 };

export interface Sample {
  atMs: number;
  heap: Heap;
  /** What the caches' pool counts against its budget. */
  cacheBytes: number;
  stored: Record<ObjectRole, number>;
}

const megabytes = (bytes: number) => (bytes / 1e6).toFixed(2);
const row = (cells: string[]) => cells.map((cell) => cell.padStart(14)).join("");

export const sampleHeading = `MB of heap / MB stored, or claimed\n${row(["s", ...busyRoles, "caches", "other heap"])}`;

export async function takeSample(server: Server, atMs: number): Promise<Sample> {
  const stored = Object.fromEntries(allRoles.map((role) => [role, storedBytes(server.dataDirectory, role)]));
  const cacheBytes = Number(await (await fetch(`${server.url}/cache-bytes`)).text());
  return { atMs, stored: stored as Sample["stored"], cacheBytes, heap: await server.heap() };
}

export function sampleRow({ atMs, heap, cacheBytes, stored }: Sample): string {
  const pairs = [...busyRoles.map((role) => [heap[role], stored[role]]), [heap.caches, cacheBytes]];
  return row([`${atMs / 1000}`, ...pairs.map((pair) => pair.map(megabytes).join(" / ")), megabytes(heap.rest)]);
}

/**
 * Checks each role's heap and storage once they should be level. Heap is checked from the last kill, which hides any
 * leak.
 */
export function judgeLevels(samples: Sample[], lastKillMs: number): Line[] {
  const series = (fromMs: number, bytesOf: (sample: Sample) => number) =>
    samples.filter(({ atMs }) => atMs >= fromMs).map((sample) => ({ x: sample.atMs, y: bytesOf(sample) }));
  const warmMs = lastKillMs + recoveryMs;
  return [
    ...allRoles.flatMap((role) => {
      const heap = series(role === "cell" ? lastKillMs + answersFillMs : warmMs, ({ heap }) => heap[role]);
      const stored = series(role === "gateway" ? gatewaysFillMs : storageFillMs, ({ stored }) => stored[role]);
      const busy = busyRoles.includes(role);
      return [judgeLevel(`${role} heap`, heap, busy), judgeLevel(`${role} storage`, stored, busy)];
    }),
    judgeLevel(
      "heap outside roles and caches",
      series(warmMs, ({ heap }) => heap.rest),
      true,
    ),
    judgeCaches(samples),
  ];
}

/** A series leaks if it rises by more than the slack, and more steadily than noise would. */
function judgeLevel(what: string, points: { x: number; y: number }[], busy: boolean): Line {
  if (points.length < pointsMin) return { cells: [what, "too short a run", "level"] };
  const values = points.map(({ y }) => y);
  const level = quantile(values, 0.5);
  const spanMs = points.at(-1)!.x - points[0]!.x;
  const { slope, least, most } = trendOf(points);
  const exceeds = (rise: number, { share, bytes }: typeof slack) => rise > level * share + bytes;
  // The upper bound of a sawtooth is the slope of its teeth, but no rise is more than the range of the samples.
  const hidden = Math.min(most * spanMs, Math.max(...values) - Math.min(...values));
  const faults = [
    busy && level === 0 && "not found",
    least > 0 && exceeds(slope * spanMs, slack) && "leaks",
    exceeds(hidden, blur) && "too noisy",
  ];
  const fault = faults.find(Boolean);
  const [rise, from, to] = [slope, least, most].map((rate) => megabytes(rate * spanMs));
  const measured = `${megabytes(level)}, ${rise} (${from} to ${to})`;
  return { cells: [`${what}, in MB: median, rise`, fault ? `${fault}: ${measured}` : measured, "level"], met: !fault };
}

/** The pool may fill for the whole run. It must keep to its budget, and hold no more than it counts against that. */
function judgeCaches(samples: Sample[]): Line {
  const peak = (bytesOf: (sample: Sample) => number) => megabytes(Math.max(...samples.map(bytesOf)));
  const measured = `${peak(({ heap }) => heap.caches)}, ${peak(({ cacheBytes }) => cacheBytes)}`;
  return {
    cells: ["caches at their peak, in MB: held, claimed", measured, `≤ ${estimates.factor} × claimed`],
    met: samples.every(
      ({ heap, cacheBytes }) =>
        cacheBytes <= cacheBytesMax && heap.caches <= cacheBytes * estimates.factor + estimates.bytes,
    ),
  };
}
