import { getOrCreate } from "../../core/lists.ts";
import type { Port } from "../../runtime/port.ts";

/** What all the tasks in one isolate may hold together. The rest of its 128 MB is for the other roles. */
export const taskBytesMax = 64 * 1024 * 1024;
/** A task that has not paused for so long is waiting for a call that gets no answer, or its object has been reset. */
const lapseMs = 5000;
/** Waiting tasks poll, since one object cannot count on another to wake it. */
const pollMs = 5;

export interface Demand {
  /** The most that the task may hold. */
  bytes: number;
  /** Such tasks run one at a time, so that they leave most of the thread to others. */
  background?: boolean | undefined;
}

interface Claim extends Demand {
  running: boolean;
  seenAt: number;
}

type Host = Pick<Port, "isolate" | "now" | "sleep">;

/** In order of arrival. */
const claimsByIsolate = new WeakMap<object, Set<Claim>>();

/**
 * Runs `work` once there is room for it among the tasks of all the scanners in this isolate. It must make its pauses
 * with the `sleep` that it is given, which shows that it is still at work.
 */
export async function admitted<Answer>(
  host: Host,
  demand: Demand,
  work: (sleep: Port["sleep"]) => Promise<Answer>,
): Promise<Answer> {
  const claims = getOrCreate(claimsByIsolate, host.isolate, () => new Set<Claim>());
  const claim = { ...demand, running: false, seenAt: host.now() };
  const sleep = async (durationMs: number) => {
    await host.sleep(durationMs);
    claim.seenAt = host.now();
    claims.add(claim);
  };
  claims.add(claim);
  try {
    while (!mayStart(claim, claims)) await sleep(pollMs);
    claim.running = true;
    return await work(sleep);
  } finally {
    claims.delete(claim);
  }
}

/** Also drops the claims that have lapsed. */
function mayStart(claim: Claim, claims: Set<Claim>): boolean {
  for (const other of claims) if (other.seenAt < claim.seenAt - lapseMs) claims.delete(other);
  const running = [...claims].filter((other) => other.running);
  const hasBackground = running.some(({ background }) => background);
  const next = [...claims].find((other) => !other.running && !(other.background && hasBackground));
  const bytes = running.reduce((sum, other) => sum + other.bytes, claim.bytes);
  return next === claim && (running.length === 0 || bytes <= taskBytesMax);
}
