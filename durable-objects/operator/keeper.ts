import { done, type Reply, unreachable } from "../../core/protocol/messages.ts";
import { incarnationOf } from "../../core/protocol/names.ts";
import type { Keeping, Progress, Recording, Sheet } from "../../core/protocol/operators.ts";
import { earliestMs } from "../../core/protocol/time.ts";
import { storedPlan } from "../../core/windows/query-set.ts";
import { readDirectory } from "../control/directories.ts";
import { succeeds } from "../control/failure.ts";
import { askRendezvous } from "../control/suspicion.ts";
import type { Port } from "../port.ts";
import type { Output } from "./output.ts";
import { sheetOf } from "./sheets.ts";

/* The work of an operator whose results come ready made, from a rendezvous. */

const unstarted: Progress = { through: earliestMs, final: earliestMs };

export function beginKeeping(output: Output, { sql, retentionMs, revisableMs }: Keeping): void {
  const blank = storedPlan(sql)
    .finish(undefined)
    .rows.map((row) => [row]);
  const standing = { ...unstarted, since: earliestMs, blank, retentionMs, keepMs: Math.max(retentionMs, revisableMs) };
  output.pass([], standing, () => []);
}

/** The results of earlier SQL may come after a change, even to a query over queries. They count, but its progress does not. */
export function record(output: Output, version: number, { results, progress }: Recording): void {
  const closed = results.filter(({ revision }) => revision > 0);
  output.keep(closed);
  if (!output.standing) return;
  const { through, final } = progress?.version === version ? progress : unstarted;
  const current = closed.filter((result) => result.version === version || output.readers.demand !== null);
  output.pass(current, { ...output.standing, through, final }, () => current.map(sheetOf));
  for (const result of results) if (result.revision === 0) output.readers.offer(sheetOf(result));
}

export async function peekAtStream(
  port: Port,
  { stream }: Keeping,
  start: number | null,
): Promise<Reply<{ sheet: Sheet | null }>> {
  let sheet: Sheet | null = null;
  const answered = await succeeds(async () => {
    const directory = await readDirectory(port, stream);
    const reply =
      directory && (await askRendezvous(port, directory, "peek", { query: incarnationOf(port.name), start }));
    if (reply?.result) sheet = sheetOf(reply.result);
  });
  return answered ? { ...done, sheet } : unreachable;
}
