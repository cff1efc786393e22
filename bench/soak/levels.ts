import { limits } from "../../core/protocol/limits.ts";
import type { ObjectRole } from "../../core/protocol/messages.ts";
import type { Line } from "../../sim/experiments/report.ts";
import { quantile } from "../figures.ts";
import type { Heap } from "./heap.ts";
import type { Server } from "./server.ts";
import { storedBytes } from "./storage.ts";

const shownRoles = ["cell", "gateway", "matcher", "rendezvous", "operator"] as const satisfies ObjectRole[];
/** Identities go a minute after `lateness`, at the next checkpoint. */
const cellsFillMs = 180_000;
/** Until every subscriber is back, and the code is compiled again. */
const recoveryMs = 60_000;
/** A leaf keeps its last 512 answers, and the one that lives longest gives two a second. */
const answersFillMs = 256_000;
/** The log is dropped in segments, so it runs a little past its limit. */
const gatewaysFillMs = limits.gatewayLogMs + 30_000;
/** What a level may rise by, since numbers gain digits and code is still compiled. */
const slack = { share: 0.03, bytes: 100_000 };

export interface Sample {
  atMs: number;
  heap: Heap;
  stored: Record<(typeof shownRoles)[number], number>;
}

const megabytes = (bytes: number) => (bytes / 1e6).toFixed(2);
const row = (cells: string[]) => cells.map((cell) => cell.padStart(14)).join("");

export const sampleHeading = `MB of heap / MB stored\n${row(["s", ...shownRoles, "other heap"])}`;

export async function takeSample(server: Server, atMs: number): Promise<Sample> {
  const stored = Object.fromEntries(shownRoles.map((role) => [role, storedBytes(server.dataDirectory, role)]));
  return { atMs, stored: stored as Sample["stored"], heap: await server.heap() };
}

export function sampleRow({ atMs, heap, stored }: Sample): string {
  const roles = shownRoles.map((role) => `${megabytes(heap[role])} / ${megabytes(stored[role])}`);
  return row([`${atMs / 1000}`, ...roles, megabytes(heap.rest)]);
}

/**
 * Halves the samples from when each thing should be level. Compaction makes a sawtooth whose peaks vary, and what
 * leaks lifts its troughs, so the least of the later half is held to the median of the earlier. Memory counts only from
 * the last kill, which would hide a leak.
 */
export function judgeLevels(samples: Sample[], lastKillMs: number): Line[] {
  const warmMs = lastKillMs + recoveryMs;
  const judge = (what: string, fromMs: number, bytesOf: (sample: Sample) => number): Line => {
    const values = samples.filter(({ atMs }) => atMs >= fromMs).map(bytesOf);
    const half = Math.floor(values.length / 2);
    if (half < 2) return { cells: [what, "too short a run", "level"] };
    const [earlier, later] = [quantile(values.slice(0, half), 0.5), Math.min(...values.slice(-half))];
    return {
      cells: [`${what}, in MB: earlier median, later least`, `${megabytes(earlier)}, ${megabytes(later)}`, "level"],
      met: earlier > 0 && later <= earlier * (1 + slack.share) + slack.bytes,
    };
  };
  return [
    judge("cells' heap", lastKillMs + answersFillMs, ({ heap }) => heap.cell),
    judge("gateways' heap", warmMs, ({ heap }) => heap.gateway),
    judge("matchers' heap", warmMs, ({ heap }) => heap.matcher),
    judge("heap outside the roles", warmMs, ({ heap }) => heap.rest),
    judge("cells' storage", cellsFillMs, ({ stored }) => stored.cell),
    judge("gateways' storage", gatewaysFillMs, ({ stored }) => stored.gateway),
  ];
}
