import { limits } from "../../protocol/limits.ts";
import { formatDuration } from "../../protocol/time.ts";
import { paneMsOf } from "../../windows/bounds.ts";
import { invalid, SqlError } from "../error.ts";
import { calendarFrom } from "../evaluate/operations/time/clock.ts";
import type { WrittenWindow } from "../parse/statement.ts";
import type { Window } from "./plan.ts";

export function planWindow(written: WrittenWindow, zone = "UTC"): Window {
  const { length, every, originMs } = written;
  if ((length.unit === "month") !== (every.unit === "month")) {
    const message =
      "Months differ in length, so a window and its EVERY must both be in months or years, or neither. " +
      "Write WINDOW 3mo EVERY 1mo, or WINDOW 30d EVERY 1d.";
    throw invalid(message, every.offset);
  }
  if (length.ms > limits.windowDaysMax * 86_400_000) {
    throw new SqlError("sql_limit", `A window is at most ${limits.windowDaysMax}d long.`, length.offset);
  }
  if (every.ms > length.ms) {
    const message = "EVERY cannot be longer than the window: readings between two windows would count in neither.";
    throw invalid(message, every.offset);
  }
  const paneMs = paneMsOf({ lengthMs: length.ms, everyMs: every.ms });
  if (length.ms / paneMs > limits.panesPerWindowMax) {
    const message =
      `This window is made of ${length.ms / paneMs} panes of ${formatDuration(paneMs)}, and the limit is ` +
      `${limits.panesPerWindowMax}. Choose a longer EVERY that divides the window evenly.`;
    throw new SqlError("sql_limit", message, every.offset);
  }
  const window = { lengthMs: length.ms, everyMs: every.ms, paneMs };
  const calendar = calendarFrom(written.zone ?? zone, every.unit, every.ms, originMs);
  return calendar ? { ...window, calendar } : window;
}
