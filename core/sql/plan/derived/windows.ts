import { limits } from "../../../protocol/limits.ts";
import { formatDuration } from "../../../protocol/time.ts";
import { invalid, SqlError } from "../../error.ts";
import type { Statement, Table } from "../../parse/statement.ts";
import { planWindow } from "../window.ts";
import type { Shape } from "./plan.ts";

type Window = Shape["window"];

/** The window that all the inputs share. */
export function inputWindowOf(statements: readonly Statement[], shapeOf: (table: Table) => Shape): Window {
  const [first, ...rest] = statements.flatMap(({ from, joins }) => [from, ...joins]) as [Table, ...Table[]];
  const { window } = shapeOf(first);
  const odd = rest.find((table) => !equal(shapeOf(table).window, window));
  if (!odd) return window;
  const message =
    `Inputs need equal windows, but ${first.name} has ${formatWindow(window)} and ${odd.name} has ` +
    `${formatWindow(shapeOf(odd).window)}. Roll the shorter up in a query of its own first.`;
  throw invalid(message, odd.offset);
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
  const inputLength = formatDuration(input.lengthMs);
  if (input.everyMs < input.lengthMs) {
    const message = `The windows of ${from.name} overlap (${formatWindow(input)}), so rolling them up would count readings twice. Read a query with no EVERY.`;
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

function equal(left: Window | undefined, right: Window | undefined): boolean {
  return left?.lengthMs === right?.lengthMs && left?.everyMs === right?.everyMs;
}

function formatWindow({ lengthMs, everyMs }: Window): string {
  return `WINDOW ${formatDuration(lengthMs)}${everyMs === lengthMs ? "" : ` EVERY ${formatDuration(everyMs)}`}`;
}
