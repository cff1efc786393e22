import type { Rows } from "../../../core/archive/rows.ts";
import type { FieldType } from "../../../core/batch/batch.ts";
import { isKeyed } from "../../../core/batch/identity.ts";
import { BOOLEAN, NO_LANE, NUMBER, type Sections, TEXT } from "../../../core/batch/layout.ts";
import { joinTime, nanosecondsOf } from "../../../core/batch/times.ts";
import { type ColumnKind, distinctlyNamed, type FileColumn } from "./format/column.ts";
import { isTimeCopy } from "./time-copy.ts";

/**
 * The columns that an archive file may have besides its fields'. The first two are always there, and each other only
 * if some reading needs it. These names are stored.
 */
export const ownKinds = {
  source: "text",
  /** Rounded down. 64 bits of nanoseconds would not reach the years 1 to 9999. */
  time: "milliseconds",
  /** The rest of the time. */
  _nanoseconds: "integer",
  /** Unix ms, where those two do not give it back: a stamp on arrival may have any fraction. */
  _exact_time: "number",
  _stamped: "boolean",
  /** How many equal readings came before this one in its request. */
  _repeat: "integer",
  /** The key words of a reading that is identified by its request: `_key_low` XOR `_position`, and `_key_high`. */
  _key_low: "word",
  _key_high: "word",
  _position: "integer",
  /** The reading's fields that have no column, as a JSON object. */
  _rare: "json",
} as const satisfies Record<string, ColumnKind>;

export type OwnName = keyof typeof ownKinds;

/**
 * What a file's columns hold: `own` and then `fields`. A field of several types has a column for each,
 * but one that copies the time has only one.
 */
export interface Layout {
  own: OwnName[];
  fields: [name: string, kind: FieldType | "timeCopy"][];
  /** The names, in lower case, that are both in `fields` and in `_rare`. */
  alsoRare: string[];
}

/** What the footer holds under `metadataKey`, as JSON. `crcs` has each row group's CRC-32 of each chunk. */
export type Metadata = Layout & { format: typeof fileFormat; crcs: number[][] };
export const metadataKey = "bridgenet";
export const fileFormat = 1;

export const typeNames: Record<number, FieldType> = { [NUMBER]: "number", [TEXT]: "text", [BOOLEAN]: "boolean" };

/** The most common fields get columns. Past the first limit, a field must be in one of `commonEvery` readings. */
const fieldColumns = { always: 64, max: 512, commonEvery: 16 };

export function columnsOf({ own, fields }: Layout): FileColumn[] {
  return distinctlyNamed([
    ...own.map((name) => ({ name, kind: ownKinds[name] })),
    ...fields.map(([name, kind]) => ({ name: kind === "timeCopy" ? `_${name}_format` : name, kind })),
  ]);
}

export function chooseLayout(readings: readonly Rows[]): Layout {
  const needed = new Set<OwnName>(["source", "time"]);
  const counts = new Map<string, number[]>();
  /** By field: the readings of the batches in whose first row it copies the time. */
  const copies = new Map<string, number>();
  let total = 0;
  for (const { batch, rows } of readings) {
    if (rows.length === 0) continue;
    total += rows.length;
    for (const [name, value] of batch.entries(rows[0]!))
      if (isTimeCopy(value, Math.floor(batch.times[rows[0]!]!)))
        copies.set(name, (copies.get(name) ?? 0) + rows.length);
    noteOwnColumns(batch.sections, rows, needed);
    countCells(batch.sections, rows, (column, type, count) => {
      const name = batch.text(batch.sections.columnNames[column]!);
      const byType = counts.get(name) ?? [];
      byType[type] = (byType[type] ?? 0) + count;
      counts.set(name, byType);
    });
  }

  const found = [...counts].flatMap(
    ([name, byType]): { name: string; type: Layout["fields"][0][1]; count: number }[] => {
      const count = byType.reduce((sum, some) => sum + some, 0);
      if (2 * (copies.get(name) ?? 0) > count) return [{ name, type: "timeCopy", count }];
      return byType.flatMap((count, type) => (count > 0 ? [{ name, type: typeNames[type]!, count }] : []));
    },
  );
  // The commonest comes first, and so keeps its name.
  found.sort((left, right) => right.count - left.count);
  const common = found.filter(({ count }) => count * fieldColumns.commonEvery >= total).length;
  const rare = found.splice(Math.min(Math.max(common, fieldColumns.always), fieldColumns.max));
  if (rare.length > 0) needed.add("_rare");
  const listed = new Set(found.map(({ name }) => name.toLowerCase()));
  return {
    own: (Object.keys(ownKinds) as OwnName[]).filter((name) => needed.has(name)),
    fields: found.map(({ name, type }) => [name, type]),
    alsoRare: [...new Set(rare.map(({ name }) => name.toLowerCase()).filter((name) => listed.has(name)))],
  };
}

function noteOwnColumns(sections: Sections, rows: Uint16Array, needed: Set<OwnName>): void {
  const { times, stamped, repeats } = sections;
  for (let at = 0; at < rows.length; at++) {
    const row = rows[at]!;
    const nanoseconds = nanosecondsOf(sections, row);
    if (nanoseconds !== 0) needed.add("_nanoseconds");
    if (joinTime(Math.floor(times[row]!), nanoseconds) !== times[row]) needed.add("_exact_time");
    if (stamped[row] === 1) needed.add("_stamped");
    if (!isKeyed(sections, row)) {
      if (repeats?.[row]) needed.add("_repeat");
    } else if (!needed.has("_position")) needed.add("_key_low").add("_key_high").add("_position");
  }
}

/** A lane of a whole batch counts as full. It is mostly so, and the counts only rank the fields. */
function countCells(
  { times, columnLanes, columnTypes, denseNumbers, denseTexts, sparseStarts, sparseColumns, sparseTypes }: Sections,
  rows: Uint16Array,
  add: (column: number, type: number, count: number) => void,
): void {
  for (let column = 0; column < columnLanes.length; column++) {
    if (columnLanes[column] === NO_LANE) continue;
    const start = columnLanes[column]! * times.length;
    const type = columnTypes[column]!;
    if (rows.length === times.length) add(column, type, rows.length);
    else if (type === NUMBER) add(column, type, countNumbers(denseNumbers, start, rows));
    else add(column, type, countTexts(denseTexts, start, rows));
  }
  if (sparseStarts.length === 0) return;
  for (const row of rows) {
    for (let cell = sparseStarts[row]!; cell < sparseStarts[row + 1]!; cell++)
      add(sparseColumns[cell]!, sparseTypes[cell]!, 1);
  }
}

function countNumbers(lanes: Float64Array, start: number, rows: Uint16Array): number {
  let count = 0;
  for (let at = 0; at < rows.length; at++) if (!Number.isNaN(lanes[start + rows[at]!])) count++;
  return count;
}

function countTexts(lanes: Uint16Array, start: number, rows: Uint16Array): number {
  let count = 0;
  for (let at = 0; at < rows.length; at++) if (lanes[start + rows[at]!] !== 0) count++;
  return count;
}
