import { TEXT } from "../../batch/layout.ts";
import type { Cell } from "../../batch/row.ts";
import { limits } from "../../protocol/limits.ts";
import { CLOSE_BRACE, CLOSE_BRACKET, OPEN_BRACE, OPEN_BRACKET, QUOTE, spells } from "../ascii.ts";
import type { Assembler } from "../assemble/assembler.ts";
import { copyValue, type FieldRoles, UNRANKED } from "../assemble/fields.ts";
import { readCell, readKey, readMembers } from "./members.ts";
import type { JsonScanner } from "./scanner.ts";

const headBytes = 2048;

/** An object of Telegraf's JSON. It must have a `name` and flat `fields`, and no keys but these. */
interface Metric {
  name?: Cell;
  timestamp?: Cell;
  tags?: Map<string, Cell>;
  fields?: Map<string, Cell>;
}

/** A cheap test for Telegraf's JSON, so that other bodies do not have each object read twice. */
export function mayHoldMetrics(bytes: Uint8Array): boolean {
  const end = Math.min(bytes.length - 8, headBytes);
  for (let at = 0; at < end; at++) {
    if (bytes[at] === QUOTE && (spells(bytes, at + 1, 'fields"') || spells(bytes, at + 1, 'metrics"'))) return true;
  }
  return false;
}

/** Takes the next object and puts its fields, if it is a metric. Otherwise the scanner does not move. */
export function takeMetric(scanner: JsonScanner, assembler: Assembler): boolean {
  const { at, line } = scanner;
  const metric = readMetric(scanner);
  const cells = metric && cellsOf(metric, assembler.roles);
  if (cells) for (const [name, cell] of cells) assembler.put(copyValue(assembler.field(name), cell));
  else scanner.returnTo(at, line);
  return cells !== undefined;
}

/** Moves to the array of `{"metrics": […]}`, if that comes next and starts with a metric or is empty. */
export function enterMetricBatch(scanner: JsonScanner): boolean {
  const { at, line } = scanner;
  const opens = scanner.take(OPEN_BRACE) && readKey(scanner) === "metrics" && scanner.peek() === OPEN_BRACKET;
  const array = { at: scanner.at++, line: scanner.line };
  const isBatch =
    opens && (scanner.take(CLOSE_BRACKET) ? scanner.take(CLOSE_BRACE) : readMetric(scanner) !== undefined);
  if (isBatch) scanner.returnTo(array.at, array.line);
  else scanner.returnTo(at, line);
  return isBatch;
}

function readMetric(scanner: JsonScanner): Metric | undefined {
  const metric: Metric = {};
  const fits = readMembers(scanner, (key) => {
    if (key === "name" || key === "timestamp") metric[key] = readCell(scanner);
    else if (key === "tags" || key === "fields") metric[key] = readGroup(scanner);
    else return false;
    return metric[key] !== undefined;
  });
  return fits && metric.name?.type === TEXT && metric.fields ? metric : undefined;
}

function readGroup(scanner: JsonScanner): Map<string, Cell> | undefined {
  const group = new Map<string, Cell>();
  const fits = readMembers(scanner, (key) => {
    const value = readCell(scanner);
    return value !== undefined && group.set(key, value).size <= limits.fieldsPerReadingMax;
  });
  return fits ? group : undefined;
}

/**
 * Flattens a metric. A name that is taken, or that would outrank `timestamp` as the time, gains a trailing underscore.
 * Undefined if that is taken too: the metric is then read as ordinary JSON, whose nested names keep every value.
 */
function cellsOf({ name, timestamp, tags, fields }: Metric, roles: FieldRoles): Map<string, Cell> | undefined {
  const cells = new Map([["measurement", name!]]);
  if (timestamp) cells.set("timestamp", timestamp);
  const timestampRank = timestamp ? roles.timeRank("timestamp") : UNRANKED;
  for (const [key, cell] of [...(tags ?? []), ...fields!]) {
    const outranks = timestampRank !== UNRANKED && roles.timeRank(key) < timestampRank;
    const free = outranks || cells.has(key) ? `${key}_` : key;
    if (cells.has(free)) return undefined;
    cells.set(free, cell);
  }
  return cells;
}
