import { limits } from "../../../core/protocol/limits.ts";
import type { OutputStatus } from "../../../core/protocol/messages/operators.ts";
import { foreverMs } from "../../../core/protocol/time.ts";

const weekMs = 7 * 86_400_000;

/** Rows wait this long for other inputs or for a reader, unless results expire sooner. Histories then stand in. */
export const waitingMsMax = weekMs;
/** The same for a reader's, while the operator's store is past `operatorBytesMax`. */
const waitingWhenFullMs = 60_000;

/**
 * How long to keep results. A release that sent no `waitMs` kept them for a week by default, and a derived query for as
 * long as any of its inputs. So such a retention may not be the user's, and deletes nothing until it has been checked.
 */
export function retentionOf({ retentionMs, waitMs }: Pick<OutputStatus, "retentionMs" | "waitMs">): number {
  return waitMs === undefined && retentionMs >= weekMs ? foreverMs : retentionMs;
}

export function waitingMsOf(keepMs: number, storedBytes: number): number {
  return storedBytes < limits.operatorBytesMax ? keepMs : Math.min(keepMs, waitingWhenFullMs);
}
