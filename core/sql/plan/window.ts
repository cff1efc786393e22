import { limits } from "../../protocol/limits.ts";
import { formatDuration } from "../../protocol/time.ts";
import { invalid, SqlError } from "../error.ts";
import type { Duration } from "../parse/statement.ts";
import type { Window } from "./plan.ts";

export function planWindow(length: Duration, every: Duration): Window {
  if (length.ms > limits.windowDaysMax * 86_400_000) {
    throw new SqlError("sql_limit", `A window is at most ${limits.windowDaysMax}d long.`, length.offset);
  }
  if (every.ms > length.ms) {
    const message = "EVERY cannot be longer than the window: readings between two windows would count in neither.";
    throw invalid(message, every.offset);
  }
  const paneMs = greatestCommonDivisor(length.ms, every.ms);
  if (length.ms / paneMs > limits.panesPerWindowMax) {
    const message =
      `This window is made of ${length.ms / paneMs} panes of ${formatDuration(paneMs)}, and the limit is ` +
      `${limits.panesPerWindowMax}. Choose a longer EVERY that divides the window evenly.`;
    throw new SqlError("sql_limit", message, every.offset);
  }
  return { lengthMs: length.ms, everyMs: every.ms, paneMs };
}

function greatestCommonDivisor(left: number, right: number): number {
  return right === 0 ? left : greatestCommonDivisor(right, left % right);
}
