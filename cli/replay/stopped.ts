import { setTimeout as sleep } from "node:timers/promises";
import type { Result } from "../../client/index.ts";
import type { Api } from "../api.ts";
import { CommandError } from "../errors.ts";

/** A result can show that its query was stopped a moment before the query shows why. */
const reasonPolling = { triesMax: 20, pauseMs: 250 } as const;

export function isStopped(result: Result | null): boolean {
  return result?.flags.includes("stopped") ?? false;
}

/** The failure of a replay whose query went past its budget, with the server's reason. */
export async function stoppedError(api: Api, query: string): Promise<CommandError> {
  const opening = "The query was stopped before it had all its results.";
  for (let tries = 0; tries < reasonPolling.triesMax; tries++) {
    const { stopped } = await api.queries.get(query);
    if (stopped) return new CommandError(`${opening} ${stopped}`);
    await sleep(reasonPolling.pauseMs);
  }
  return new CommandError(`${opening} It took more work or storage than is allowed.`);
}
