import { limits } from "../../../protocol/limits.ts";
import { formatDuration } from "../../../protocol/time.ts";
import { endOfWindow, isSameWindowing, lastStartBy, paneMsOf, type Windowing } from "../../../windows/bounds.ts";
import { calendarUnitsMs } from "../../../windows/calendar.ts";
import { invalid, SqlError } from "../../error.ts";
import type { Statement, Table } from "../../parse/statement.ts";
import { planWindow } from "../window.ts";
import type { Shape } from "./plan.ts";

type Window = Shape["window"];

/** A day in each week of one year. It is fixed, so that the same SQL is always taken or refused. */
const trialTimes = Array.from({ length: 53 }, (_, week) => Date.UTC(2026, 0, 1 + 7 * week));

/** The window that all the inputs share. */
export function inputWindowOf(statements: readonly Statement[], shapeOf: (table: Table) => Shape): Window {
  const [first, ...rest] = statements.flatMap(({ from, joins }) => [from, ...joins]) as [Table, ...Table[]];
  const { window } = shapeOf(first);
  const odd = rest.find((table) => !equal(shapeOf(table).window, window));
  if (!odd) return window;
  const advice =
    window.lengthMs === shapeOf(odd).window.lengthMs && window.everyMs === shapeOf(odd).window.everyMs
      ? "Give both the same WINDOW and TIME ZONE."
      : "Roll the shorter up in a query of its own first.";
  const windows = [first, odd].map((table) => `${table.name} has ${formatWindow(shapeOf(table))}`);
  throw invalid(`Inputs need equal windows, but ${windows.join(" and ")}. ${advice}`, odd.offset);
}

/** The query's own WINDOW, if it has one. */
export function rollUpOf(statements: readonly Statement[], input: Window): Window | undefined {
  const windows = statements.map((statement) => checkedWindow(statement, input));
  const odd = statements[windows.findIndex((window) => !equal(window, windows[0]))];
  if (!odd) return windows[0];
  const message = "Either every SELECT of a UNION ALL has the same WINDOW, or none has one.";
  throw invalid(message, odd.window?.length.offset ?? odd.unionOffset!);
}

function checkedWindow({ window, timeZone, from }: Statement, input: Window): Window | undefined {
  if (!window) return undefined;
  const { ms, offset } = window.length;
  const inputLength = formatLength(input, input.lengthMs);
  if (input.everyMs < input.lengthMs) {
    const message = `The windows of ${from.name} overlap (${formatWindow({ window: input })}), so rolling them up would count readings twice. Read a query with no EVERY.`;
    throw invalid(message, offset);
  }
  if (ms < input.lengthMs) {
    throw invalid(`This window cannot be shorter than its input's, which is ${inputLength}.`, offset);
  }
  const count = Math.ceil(ms / input.lengthMs);
  if (count > limits.panesPerWindowMax) {
    const message =
      `This window holds ${count} input windows of ${inputLength}, and the limit is ${limits.panesPerWindowMax}. ` +
      "Roll up in two steps, through a query with a window in between.";
    throw new SqlError("sql_limit", message, offset);
  }
  return planWindow(window, timeZone?.name);
}

/**
 * Refuses a roll-up whose windows, because of calendars, begin or end inside its input's. Lengths that simply do not
 * divide, as 90m over 1h, are allowed.
 */
export function refuseStraddling({ window: written, timeZone, from }: Statement, input: Shape): void {
  if (!written) return;
  const [own, given] = [planWindow(written, timeZone?.name), input.window];
  if (!own.calendar && !given.calendar) return;
  if (!unitOf(own) && !unitOf(given) && paneMsOf(own) % given.everyMs !== 0) return;
  const edges = trialTimes.map((time) => lastStartBy(own, time)).flatMap((start) => [start, endOfWindow(own, start)]);
  if (edges.every((edge) => lastStartBy(given, edge) === edge)) return;
  const zone = written.zone ?? timeZone?.name ?? "UTC";
  const fitting = own.paneMs >= 86_400_000 ? `WINDOW 1d TIME ZONE '${zone}', or WINDOW 15m` : "WINDOW 15m or less";
  const message =
    `The windows of ${from.name} (${formatWindow(input)}) do not fit in those of ${formatWindow({ window: own, zone })}: ` +
    `some would lie partly in one and partly in the next. Roll up a query with ${fitting}.`;
  throw invalid(message, written.length.offset);
}

function equal(left: Window | undefined, right: Window | undefined): boolean {
  return left && right ? isSameWindowing(left, right) : left === right;
}

/** As it would be written in SQL. The zone is left out if it makes no difference. */
export function formatWindow({ window, zone }: { window: Window; zone?: string | undefined }): string {
  const { lengthMs, everyMs, calendar } = window;
  const every = everyMs === lengthMs ? "" : ` EVERY ${formatLength(window, everyMs)}`;
  const named = calendar && (calendar.zone ?? (unitOf(window) ? undefined : zone));
  return `WINDOW ${formatLength(window, lengthMs)}${every}${named ? ` TIME ZONE '${named}'` : ""}`;
}

function formatLength(window: Window, durationMs: number): string {
  const unit = unitOf(window);
  const count = unit && durationMs / calendarUnitsMs[unit];
  return Number.isInteger(count) ? `${count}${unit}` : formatDuration(durationMs);
}

function unitOf({ calendar, everyMs }: Windowing): "mo" | "w" | undefined {
  if (calendar?.months) return "mo";
  return calendar?.originMs !== undefined && everyMs % calendarUnitsMs.w === 0 ? "w" : undefined;
}
