import { replicaHosts } from "../../core/cost-space/placement/replicas.ts";
import { CostSpace } from "../../core/cost-space/space.ts";
import type { AnswerOf, MethodOf, RequestOf } from "../../core/protocol/messages/messages.ts";
import type { Verdict } from "../../core/protocol/messages/replication.ts";
import { gone, type Refusal, unreachable } from "../../core/protocol/messages/reply.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { tuningOf } from "../../core/protocol/metadata/settings.ts";
import { cellName, hostIn, rendezvousName } from "../../core/protocol/names.ts";
import type { Edit } from "../../core/tree/edits.ts";
import { cellOf, isDeposed } from "../../core/tree/tree.ts";
import { retrying } from "../../runtime/calls.ts";
import { type Caller, callDeadlineMs } from "../../runtime/port.ts";
import { fetchDirectory } from "../directory/fetch.ts";
import { failureOf, succeeds } from "../errors.ts";
import { editDirectory } from "../registers/client.ts";
import { noteAnswer, recentAnswer, suspectAfter } from "./last-answers.ts";

/* The caller's side of failover: when an object does not answer, wake a replica, which decides whether to take over. */

const firstDeadlineMs = 3000;
/** Covers a replica's probes and its claim. */
const verdictDeadlineMs = 14_000;
const successorsMax = 4;

export type Replaced = { ok: false; code: "stale"; directory: Directory };

/** What a cell's replicas found. `busy`: it is alive, but behind with its calls. `unknown`: no replica answered. */
export type CellCheck = { state: "replaced"; directory: Directory } | { state: "alive" | "busy" | "unknown" };

/** As `retrying`, but stops if `suspect` returns a directory in which the callee has been replaced. */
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
      noteAnswer(caller, callee, sentAt);
      return reply;
    }
    if (++failures < suspectAfter.failures && now < startedAt + suspectAfter.afterMs) return reply;
    if (recentAnswer(caller, callee, sentAt)) return reply;
    const directory = await suspect();
    return directory ? { ok: false, code: "stale", directory } : reply;
  });
}

/** As `checkCell`. Returns the directory if the cell was replaced. */
export async function suspectCell(caller: Caller, known: Directory, id: number): Promise<Directory | undefined> {
  const found = await checkCell(caller, known, id);
  return found.state === "replaced" ? found.directory : undefined;
}

/**
 * Asks a cell's replicas to check on it, first adding one if it has none. A rendezvous on the same host is checked on
 * at the same time, so that the two fail over together. Nothing waits for that.
 */
export function checkCell(caller: Caller, known: Directory, id: number): Promise<CellCheck> {
  const sharesHost = cellOf(known.tree, id)?.host === hostIn(known.rendezvous);
  return new Promise((resolve, reject) => {
    askCellReplicas(caller, known, id).then(resolve, reject);
    if (sharesHost) askRendezvousReplicas(caller, known).catch(reject);
  });
}

async function askCellReplicas(caller: Caller, known: Directory, id: number): Promise<CellCheck> {
  const { replicas, replicaPlacement } = tuningOf(known.settings);
  const { incarnation } = known;
  const replaced = ({ tree }: Directory) => !cellOf(tree, id) || isDeposed(tree, id);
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
    if (answer && replaced(answer.directory)) return { state: "replaced", directory: answer.directory };
    if (answer) return { state: answer.busy ? "busy" : "alive" };
  }
  return replaced(directory) ? { state: "replaced", directory } : { state: "unknown" };
}

export async function suspectRendezvous(caller: Caller, known: Directory): Promise<Directory | undefined> {
  const fetched = await fetchDirectory(caller, known.incarnation);
  let directory = fetched.ok ? fetched.directory : known;
  if (directory.rendezvous === known.rendezvous)
    directory = (await askRendezvousReplicas(caller, directory))?.directory ?? directory;
  return directory.rendezvous === known.rendezvous ? undefined : directory;
}

function askRendezvousReplicas(caller: Caller, directory: Directory): Promise<Verdict | undefined> {
  const names = directory.succession.replicas
    .filter(({ inSync }) => inSync)
    .map((replica) => rendezvousName(directory.incarnation, replica));
  return firstVerdict(caller, "rendezvous", names, directory);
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

/** Reports a suspicion to the replicas, and returns the first answer. Undefined if there is none. */
function firstVerdict(
  caller: Caller,
  role: "cell" | "rendezvous",
  names: string[],
  { version }: Directory,
): Promise<Verdict | undefined> {
  return new Promise((resolve, reject) => {
    const verdicts = names.map(async (name) => {
      const reply = await caller.call(role, name, "suspect", { directoryVersion: version }, verdictDeadlineMs);
      if (reply.ok) resolve(reply);
    });
    Promise.all(verdicts).then(() => resolve(undefined), reject);
  });
}
