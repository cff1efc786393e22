import type { Directory } from "../../../core/protocol/metadata/directory.ts";
import { tuningOf } from "../../../core/protocol/metadata/settings.ts";
import type { Credential } from "../../../core/protocol/metadata/tokens.ts";
import { earliestMs, latestMs } from "../../../core/protocol/time.ts";
import { fanOut } from "../../../runtime/calls.ts";
import type { Caller } from "../../../runtime/port.ts";
import { answerMeterOf } from "../budget.ts";
import { askStream } from "./over-stream.ts";

/**
 * The present time for SQL that reads these streams. On manual clocks it is that of the newest reading that the token
 * may see, or of the seal if that is later.
 */
export async function presentOf(
  caller: Caller,
  streams: readonly Directory[],
  credential: Credential | undefined,
): Promise<number> {
  if (streams.some(({ settings }) => tuningOf(settings).clock !== "manual")) return caller.now();
  const times = await fanOut([...streams], async (directory) => {
    const sql = `SELECT source FROM "${directory.stream}" ORDER BY time DESC LIMIT 1`;
    const unsealed = { from: Math.max(earliestMs, directory.lateBefore), to: latestMs };
    const answer = await askStream({ caller, directory, credential }, sql, unsealed, answerMeterOf(credential));
    const [newest] = "rows" in answer ? answer.rows : [];
    return newest ? Date.parse(newest.time as string) : unsealed.from;
  });
  return Math.max(...times);
}
