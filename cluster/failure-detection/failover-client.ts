import { replicaHosts } from "../../core/cost-space/placement/replicas.ts";
import { CostSpace } from "../../core/cost-space/space.ts";
import type { AnswerOf, MethodOf, RequestOf } from "../../core/protocol/messages/messages.ts";
import { gone, type Refusal, unreachable } from "../../core/protocol/messages/reply.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { tuningOf } from "../../core/protocol/metadata/settings.ts";
import { cellName, rendezvousName } from "../../core/protocol/names.ts";
import type { Edit } from "../../core/tree/edits.ts";
import { cellOf } from "../../core/tree/tree.ts";
import { CallerCache } from "../../runtime/cache/caller-cache.ts";
import { retrying } from "../../runtime/calls.ts";
import { type Caller, callDeadlineMs } from "../../runtime/port.ts";
import { fetchDirectory } from "../directory/fetch.ts";
import { failureOf, succeeds } from "../errors.ts";
import { editDirectory } from "../registers/client.ts";

/* The caller's side of failover: when an object does not answer, wake a replica, which decides whether to take over. */

/** A callee is suspected after this long or this many failures. Anything less may be a restart or a lost message. */
const suspectAfter = { afterMs: 2000, failures: 3 } as const;
const firstDeadlineMs = 3000;
/** Covers a replica's probes and its claim. */
const verdictDeadlineMs = 14_000;
const successorsMax = 4;

export type Replaced = { ok: false; code: "stale"; directory: Directory };

/** For each caller, when each callee last answered. */
const answeredAt = new CallerCache<number>();

/**
 * As `retrying`, but stops if `suspect` returns a directory in which the callee has been replaced. A callee that is
 * answering the caller's other calls is not suspected, or in a large tree every lost reply would wake a replica.
 */
export function callWithFailover<Reply extends { ok: boolean; code?: string }>(
  caller: Caller,
  callee: string,
  attempt: (deadlineMs: number) => Promise<Reply>,
  suspect: () => Promise<Directory | undefined>,
): Promise<Reply | Replaced> {
  const startedAt = caller.now();
  let failures = 0;
  return retrying(caller, async (): Promise<Reply | Replaced> => {
    const sentAt = caller.now();
    const reply = await attempt(failures === 0 ? firstDeadlineMs : callDeadlineMs);
    const now = caller.now();
    if (reply.code !== "unreachable") {
      answeredAt.set(caller, callee, now);
      return reply;
    }
    if (++failures < suspectAfter.failures && now < startedAt + suspectAfter.afterMs) return reply;
    if ((answeredAt.get(caller, callee) ?? 0) > Math.max(sentAt, now - suspectAfter.afterMs)) return reply;
    const directory = await suspect();
    return directory ? { ok: false, code: "stale", directory } : reply;
  });
}

/** Asks a cell's replicas to check on it, first adding one if it has none. Returns the directory if it was replaced. */
export async function suspectCell(caller: Caller, known: Directory, id: number): Promise<Directory | undefined> {
  const { replicas, replicaPlacement } = tuningOf(known.settings);
  const { incarnation } = known;
  const replaced = ({ tree }: Directory) => !cellOf(tree, id) || cellOf(tree, id)!.deposed !== undefined;
  let directory = known;
  for (let round = 0; round < 2 && replicas > 0 && !replaced(directory); round++) {
    const cell = cellOf(directory.tree, id)!;
    // Replicas that did not answer are replaced by one on another host.
    const silent = round > 0 ? (cell.replicas ?? []) : [];
    const others = replicaHosts(CostSpace.of(caller.geography.seed), cell.host, replicaPlacement);
    const edits: Edit[] = silent.map((replica) => ({ type: "dismiss", cell: id, replica: replica.id }));
    if (round > 0 || !cell.replicas?.length)
      edits.push({
        type: "enlist",
        cell: id,
        hosts: others.filter((host) => !silent.some((replica) => replica.host === host)),
        count: 1,
      });
    const edited = await succeeds(async () => {
      for (const edit of edits) directory = (await editDirectory(caller, incarnation, edit)) ?? directory;
    });
    if (!edited) break;
    const names = (cellOf(directory.tree, id)?.replicas ?? []).map((replica) => cellName(incarnation, replica));
    const answer = await firstVerdict(caller, "cell", names, directory);
    if (answer) return replaced(answer) ? answer : undefined;
  }
  return replaced(directory) ? directory : undefined;
}

export async function suspectRendezvous(caller: Caller, known: Directory): Promise<Directory | undefined> {
  const fetched = await fetchDirectory(caller, known.incarnation);
  let directory = fetched.ok ? fetched.directory : known;
  if (directory.rendezvous === known.rendezvous) {
    const names = directory.succession.replicas
      .filter(({ inSync }) => inSync)
      .map((replica) => rendezvousName(known.incarnation, replica));
    directory = (await firstVerdict(caller, "rendezvous", names, directory)) ?? directory;
  }
  return directory.rendezvous === known.rendezvous ? undefined : directory;
}

/** A call that has to succeed, to whichever object is the rendezvous by then. */
export async function askRendezvous<Method extends MethodOf<"rendezvous">>(
  caller: Caller,
  known: Directory,
  method: Method,
  request: RequestOf<"rendezvous", Method>,
): Promise<AnswerOf<"rendezvous", Method>> {
  for (let directory = known, successors = 0; ; successors++) {
    const from = directory.rendezvous;
    const call = (deadlineMs: number) =>
      caller.call("rendezvous", from, method, request, deadlineMs) as Promise<{ ok: true } | Refusal>;
    const reply = await callWithFailover(caller, from, call, () => suspectRendezvous(caller, directory));
    if (reply.ok) return reply as AnswerOf<"rendezvous", Method>;
    const latest =
      reply.code === "stale"
        ? ({ ...reply, ok: true } as const)
        : reply.code === "gone"
          ? await fetchDirectory(caller, known.incarnation)
          : reply;
    if (!latest.ok) throw failureOf(latest);
    // A new primary may answer `gone` for a while, so only the directory can say that the stream is deleted.
    if (successors === successorsMax) throw failureOf(latest.directory.deleted ? gone : unreachable);
    directory = latest.directory;
  }
}

/** Reports a suspicion to the replicas, and returns the directory from the first to answer. Undefined if none does. */
function firstVerdict(
  caller: Caller,
  role: "cell" | "rendezvous",
  names: string[],
  { version }: Directory,
): Promise<Directory | undefined> {
  return new Promise((resolve, reject) => {
    const verdicts = names.map(async (name) => {
      const reply = await caller.call(role, name, "suspect", { directoryVersion: version }, verdictDeadlineMs);
      if (reply.ok) resolve(reply.directory);
    });
    Promise.all(verdicts).then(() => resolve(undefined), reject);
  });
}
