import { sizes } from "../../core/protocol/limits.ts";
import { type Refusal, unreachable } from "../../core/protocol/messages/reply.ts";
import type { Failed } from "../../core/protocol/messages/scanner.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { hostIn, scannerName } from "../../core/protocol/names.ts";
import { CallerCache } from "../../runtime/cache/caller-cache.ts";
import type { Caller } from "../../runtime/port.ts";
import { Failure, failureOf } from "../errors.ts";

/** A stream's scanners by id. One is kept for rewrites, so that no read waits behind them. */
const pools = { reading: Array.from({ length: sizes.fanOut }, (_, index) => index + 1), rewriting: [0] };
/** These cover a wait for the scanner's turn, and a request to the bucket that gets no answer. */
const deadlinesMs = { reading: 30_000, rewriting: 60_000 };
const attemptsMax = 4;

/** For each caller and stream, the calls under way to each scanner. */
const callsUnderWay = new CallerCache<number[]>();

const nameOf = ({ incarnation, rendezvous }: Directory, id: number) =>
  scannerName(incarnation, { id, host: hostIn(rendezvous)! });

/** Those at the host of an earlier rendezvous are not listed, since they erase themselves. */
export function scannerNames(directory: Directory): string[] {
  return [...pools.rewriting, ...pools.reading].map((id) => nameOf(directory, id));
}

/**
 * Makes a call to the first of a pool's least busy scanners, so that a quiet stream wakes only one. If that does not
 * answer, it tries another. Throws a `Failure`.
 */
export async function askScanner<Answer extends { ok: true }>(
  caller: Caller,
  directory: Directory,
  pool: keyof typeof pools,
  call: (name: string, deadlineMs: number) => Promise<Answer | Refusal | Failed>,
): Promise<Answer> {
  const calls = callsUnderWay.get(caller, directory.incarnation) ?? scannerNames(directory).map(() => 0);
  callsUnderWay.set(caller, directory.incarnation, calls);
  const tried: number[] = [];
  for (;;) {
    const untried = pools[pool].filter((id) => !tried.includes(id));
    const id = untried.sort((left, right) => calls[left]! - calls[right]!)[0] ?? tried[0]!;
    tried.push(id);
    calls[id]!++;
    const reply = await call(nameOf(directory, id), deadlinesMs[pool]).finally(() => calls[id]!--);
    if (reply.ok) return reply;
    if (reply.code === "failed") {
      const { status, code, message } = reply.failure;
      throw new Failure(status as Failure["status"], code, message);
    }
    // `gone` says only that the scanner was erased during the call.
    if (reply.code !== "unreachable" && reply.code !== "gone") throw failureOf(reply);
    if (tried.length === attemptsMax) throw failureOf(unreachable);
    await caller.sleep(50 * 2 ** tried.length * (1 + caller.random()));
  }
}
