import { TEXT } from "../../batch/layout.ts";
import { Cell } from "../../batch/row.ts";
import { limits } from "../../protocol/limits.ts";
import { CLOSE_BRACE, CLOSE_BRACKET, OPEN_BRACE, OPEN_BRACKET, QUOTE } from "../ascii.ts";
import type { Assembler } from "../assemble/assembler.ts";
import { type Field, UNRANKED } from "../assemble/fields.ts";
import { readKey, readMembers, take } from "./members.ts";
import { readScalar } from "./object.ts";
import type { JsonScanner } from "./scanner.ts";

const headBytes = 2048;

interface Metric {
  name?: Cell | undefined;
  timestamp?: Cell | undefined;
  tags?: Map<string, Cell> | undefined;
  fields?: Map<string, Cell> | undefined;
}

/** Spares other bodies a second look at each of their objects. */
export function mayHoldMetrics(bytes: Uint8Array): boolean {
  const end = Math.min(bytes.length - 8, headBytes);
  for (let at = 0; at < end; at++) {
    if (bytes[at] === QUOTE && (spells(bytes, at + 1, 'fields"') || spells(bytes, at + 1, 'metrics"'))) return true;
  }
  return false;
}

function spells(bytes: Uint8Array, start: number, word: string): boolean {
  for (let at = 0; at < word.length; at++) if (bytes[start + at] !== word.charCodeAt(at)) return false;
  return true;
}

/** Reads Telegraf's JSON: objects with a `name`, flat `fields`, perhaps `tags` and a `timestamp`, and nothing else. */
export class TelegrafReader {
  readonly #scanner: JsonScanner;
  readonly #assembler: Assembler;

  constructor(scanner: JsonScanner, assembler: Assembler) {
    this.#scanner = scanner;
    this.#assembler = assembler;
  }

  /** Takes the next object and puts its fields, if it is a metric. Otherwise nothing moves. */
  takeMetric(): boolean {
    const { at, line } = this.#scanner;
    const metric = this.#readMetric();
    const cells = metric && this.#cellsOf(metric);
    if (cells) for (const [name, cell] of cells) this.#assembler.put(fill(this.#assembler.field(name), cell));
    else this.#returnTo(at, line);
    return cells !== undefined;
  }

  /** Moves to the array of `{"metrics": […]}`, if that comes next and starts with a metric or is empty. */
  enterBatch(): boolean {
    const scanner = this.#scanner;
    const { at, line } = scanner;
    const opens = take(scanner, OPEN_BRACE) && readKey(scanner) === "metrics" && scanner.peek() === OPEN_BRACKET;
    const array = { at: scanner.at++, line: scanner.line };
    const isBatch =
      opens && (take(scanner, CLOSE_BRACKET) ? take(scanner, CLOSE_BRACE) : this.#readMetric() !== undefined);
    if (isBatch) this.#returnTo(array.at, array.line);
    else this.#returnTo(at, line);
    return isBatch;
  }

  #readMetric(): Metric | undefined {
    const metric: Metric = {};
    const fits = readMembers(this.#scanner, (key) => {
      if (key === "name" || key === "timestamp") metric[key] = this.#readValue();
      else if (key === "tags" || key === "fields") metric[key] = this.#readGroup();
      else return false;
      return metric[key] !== undefined;
    });
    return fits && metric.name?.type === TEXT && metric.fields ? metric : undefined;
  }

  #readGroup(): Map<string, Cell> | undefined {
    const group = new Map<string, Cell>();
    const fits = readMembers(this.#scanner, (key) => {
      const value = this.#readValue();
      return value !== undefined && group.set(key, value).size <= limits.fieldsPerReadingMax;
    });
    return fits ? group : undefined;
  }

  #readValue(): Cell | undefined {
    const cell = new Cell("");
    return readScalar(this.#scanner, this.#scanner.peek(), cell) ? cell : undefined;
  }

  /**
   * A name that is taken, or that would outrank `timestamp` as the time, gains a trailing underscore. Undefined if
   * that is taken too: only the nested names can then keep every value.
   */
  #cellsOf({ name, timestamp, tags = new Map(), fields }: Metric): Map<string, Cell> | undefined {
    const { roles } = this.#assembler;
    const cells = new Map([["measurement", name!]]);
    if (timestamp) cells.set("timestamp", timestamp);
    const timestampRank = timestamp ? roles.timeRank("timestamp") : UNRANKED;
    for (const [key, cell] of [...tags, ...fields!]) {
      const outranks = timestampRank !== UNRANKED && roles.timeRank(key) < timestampRank;
      const free = outranks || cells.has(key) ? `${key}_` : key;
      if (cells.has(free)) return undefined;
      cells.set(free, cell);
    }
    return cells;
  }

  #returnTo(at: number, line: number): void {
    this.#scanner.at = at;
    this.#scanner.line = line;
  }
}

function fill(field: Field, { type, number, text }: Cell): Field {
  field.type = type;
  field.number = number;
  field.text.point(text.bytes, text.start, text.end);
  return field;
}
