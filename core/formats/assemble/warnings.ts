import { NUMBER, TEXT } from "../../batch/layout.ts";
import type { Span } from "../../batch/row.ts";
import { isBuiltIn } from "../../protocol/data/reading.ts";
import type { ParseSettings } from "../../protocol/metadata/settings.ts";
import { quote } from "../faults.ts";
import type { DecodeOptions } from "../types.ts";
import { type Field, FieldRoles, UNRANKED } from "./fields.ts";
import type { RowPlan } from "./row-plan.ts";

const namesShownMax = 8;

const timeNamePattern = /time|date|(?:^|[._])(?:ts|at|when|epoch)$/i;
const isoTimePattern = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d/;
const sourceNamePattern = /^(?:sensor|device|dev|station|node|mote)[ _.-]?(?:id|name|eui)$/i;
/** The days from 1900 to the years 2000 to 2099, with a fraction for the time of day. */
const serialDays = { least: 36_526, most: 73_050 };
const runTogetherPattern = /^20\d\d(?:0[1-9]|1[0-2])[0-3]\d(?:\d{4}|\d{6})?$/;

const partlyTimed =
  "Some readings have a time and others have none, so those got that of their arrival. If that is wrong, as under a spreadsheet's merged cells, give each its time.";

/** Warns when readings get a source or a time that the sender probably did not mean. They still count. */
export class Warnings {
  readonly list: string[] = [];
  readonly #options: DecodeOptions;
  readonly #defaultSource: Span;
  /** Each is cleared once its warning has been given. */
  #sourceField: string | undefined;
  #timeField: string | false | undefined;
  #isFirst = true;
  /** Whether the first reading had no time. Cleared once a reading that differs has caused a warning. */
  #firstStamped: boolean | undefined;

  constructor(options: DecodeOptions, defaultSource: Span) {
    this.#options = options;
    this.#defaultSource = defaultSource;
    this.#sourceField = options.sourceField;
    this.#timeField = options.timeField;
  }

  /** Call it for each new plan. Hints come only from the first plan, so that later calls are cheap. */
  check(fields: readonly Field[], { row, time }: RowPlan): void {
    const unnamed = row.source === this.#defaultSource;
    if (unnamed && this.#sourceField) {
      this.list.push(unmatched("sourceField", this.#sourceField, `the source ${quote(row.source)}`, fields));
      this.#sourceField = undefined;
    }
    if (row.stamped && this.#timeField) {
      this.list.push(unmatched("timeField", this.#timeField, "the time of its arrival", fields));
      this.#timeField = undefined;
    }
    if (this.#firstStamped === !row.stamped) {
      this.list.push(partlyTimed);
      this.#firstStamped = undefined;
    }
    if (!this.#isFirst) return;
    this.#isFirst = false;
    const { source, sourceField, timeField, precision } = this.#options;
    if (timeField === undefined) this.#firstStamped = row.stamped;
    if (unnamed && !source && !sourceField) this.#add(sourceHint(fields));
    if (row.stamped && timeField === undefined) this.#add(timeHint(fields));
    if (time?.type === NUMBER && !precision) this.#add(numberHint(time));
  }

  #add(hint: string | undefined): void {
    if (hint) this.list.push(hint);
  }
}

/**
 * Warns of settings that match none of the fields that a stream has seen, for senders that ignore replies. A setting of
 * `source` or `time` is skipped, since a stream never lists those among its fields.
 */
export function unmatchedSettingWarnings(
  { sourceField, timeField }: ParseSettings,
  names: readonly string[],
): string[] {
  const roles = new FieldRoles({ sourceField, timeField });
  const unseen = (setting: string, name: string | false | undefined, isNamed: (seen: string) => boolean) =>
    name && !isBuiltIn(name) && !names.some(isNamed)
      ? [`${setting} is ${quote(name)}, but no reading has had such a field. Compare it with the stream's fields.`]
      : [];
  return [
    ...unseen("sourceField", sourceField, (seen) => roles.sourceRank(seen) !== UNRANKED),
    ...unseen("timeField", timeField, (seen) => roles.givesTime(seen)),
  ];
}

function unmatched(setting: string, name: string, outcome: string, fields: readonly Field[]): string {
  const shown = fields.slice(0, namesShownMax).map(({ key }) => quote(key));
  const names = shown.join(", ") + (fields.length > namesShownMax ? ", …" : "");
  return `${setting} is ${quote(name)}, but a reading has no value for that, so it got ${outcome}. It has ${names ? `the fields ${names}` : "no fields"}.`;
}

function sourceHint(fields: readonly Field[]): string | undefined {
  const likely = fields.find(({ key }) => sourceNamePattern.test(key));
  return likely && `No field gave the source, so it is "unknown". If ${quote(likely.key)} names it, set sourceField.`;
}

function timeHint(fields: readonly Field[]): string | undefined {
  const likely =
    fields.find((field) => timeNamePattern.test(field.key) && mayBeTime(field)) ??
    fields.find((field) => mayBeTime(field) && isoTimePattern.test(`${field.text}`));
  if (!likely) return undefined;
  const advice = /^[^.]+\.0\./.test(likely.key)
    ? `${quote(likely.key)} is inside a list; if that lists readings, send it as the top-level array.`
    : `If ${quote(likely.key)} holds the time, set timeField to that; timeField=false ends this warning.`;
  return `No field gave the time, so the readings got that of their arrival. ${advice}`;
}

function mayBeTime({ type, number, text }: Field): boolean {
  if (type === NUMBER) return number >= 1e9;
  return type === TEXT && text.length <= 100 && /(?:19|20)\d\d|^\d{10}|\d[./-]\d\d?[./-]\d/.test(`${text}`);
}

function numberHint({ key, number }: Field): string | undefined {
  const isSerial = number >= serialDays.least && number < serialDays.most + 1;
  if (!isSerial && !runTogetherPattern.test(`${number}`)) return undefined;
  const form = isSerial ? "a spreadsheet's count of days" : "a date with its digits run together";
  return `${quote(key)} was read as a Unix time, but looks like ${form}. If it is, write it as ISO 8601; if not, set precision.`;
}
