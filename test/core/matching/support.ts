import type { Batch } from "../../../core/batch/batch.ts";
import { type Filter, filterOf } from "../../../core/matching/filter.ts";
import type { Value } from "../../../core/protocol/data/reading.ts";
import { compile } from "../../../core/sql/compile.ts";
import { markAsFence } from "../../../core/sql/evaluate/fence-mark.ts";
import { checkFence } from "../../../core/sql/fence.ts";
import type { FilterPlan } from "../../../core/sql/plan/plan.ts";
import type { Random } from "../../../sim/platform/random.ts";
import { batchOf, type PlainReading } from "../../support/batches.ts";

export interface Subscription {
  filter: Filter;
  plan: FilterPlan;
}

/** Its filter has been through JSON, as one from storage has. */
export function subscriptionOf(where?: string): Subscription {
  const sql = where === undefined ? "SELECT n FROM s" : `SELECT n FROM s WHERE ${where}`;
  const compiled = compile(sql);
  if (!compiled.ok || compiled.value.kind !== "filter") throw new Error(`${sql}: ${JSON.stringify(compiled)}`);
  return { filter: JSON.parse(JSON.stringify(filterOf(sql, compiled.value))), plan: compiled.value };
}

export const filterWhere = (where?: string) => subscriptionOf(where).filter;
export const coverWhere = (where?: string) => filterWhere(where).cover;
export const everyRow = (batch: Batch) => Uint16Array.from(batch.times.keys());
export const several = <Item>(length: number, make: (index: number) => Item) =>
  Array.from({ length }, (_, index) => make(index));

/** A batch in which the field `n` is each row's number. */
export function numbered(readings: readonly PlainReading[]): Batch {
  return batchOf(readings.map((reading, n) => ({ ...reading, n })));
}

/** The rows of a numbered batch that match, found with no cover and no index. */
export function scan({ plan }: Subscription, batch: Batch): number[] {
  return plan.select(batch, everyRow(batch)).map(({ n }) => n as number);
}

// Few values, shared by filters and readings, so that they often meet at an edge.
const numbers = [-Number.MAX_VALUE, -1e200, -2, -5e-324, 0, 5e-324, 1, 1.5, 2, 7, 2 ** 53, 1e200, Number.MAX_VALUE];
const texts = [
  ...["", "\0", "1", "1.5", "7", "a", "a\0", "a%", "ab", "abc", "abd", "ac", "b", "B", "9007199254740993"],
  ...["07", "-2", " 2 ", "\t1", "+1.5", "1e", "1e200", ".0", "9007199254740992.0"],
  ...["a\ud7ff", "a\ue000", "a\uffff", "a\uffffz", "a😀", "a😀z", "a😁", "a\u{10ffff}", "a\u{10ffff}z", "\u{10ffff}"],
];
const latitudes = [0, 0.5, 59.9, 60, 89.9, 90, -90, -60, 120, 420, 1e300];
const longitudes = [0, 10, 10.5, 179.9, 180, -180, -179.9, -170, 190, 370, 1e300];
export const fields = ["a", "A", "b", "c", "source", "time", "lat", "lon"];

export function randomValue(random: Random): Value {
  return random.pick<Value>(random.pick([numbers, numbers, texts, texts, [true, false, null]]));
}

export function randomBatch(random: Random, count: number): Batch {
  const clean = random.chance(0.3);
  return numbered(
    several(count, () => ({
      source: random.pick(texts.slice(1)),
      time: random.pick([0, 1, 1.5, 2, 1000]),
      a: clean ? random.pick(numbers) : randomValue(random),
      A: clean || random.chance(0.7) ? null : randomValue(random),
      [clean ? "b" : random.pick(["b", "B"])]: clean ? random.pick(texts) : randomValue(random),
      c: randomValue(random),
      lat: random.chance(0.9) ? random.pick(latitudes) : randomValue(random),
      lon: random.chance(0.9) ? random.pick(longitudes) : randomValue(random),
    })),
  );
}

export function randomCondition(random: Random, depth = random.between(0, 3)): string {
  if (depth === 0) return randomTest(random);
  if (random.chance(0.1)) return fenced(randomCondition(random, depth - 1));
  const operands = several(random.between(2, 3), () => randomCondition(random, random.between(0, depth - 1)));
  return `${random.chance(0.2) ? "NOT " : ""}(${operands.join(random.pick([" AND ", " AND ", " OR "]))})`;
}

/** Marks the condition as a token's `where`, if it is valid as one. */
function fenced(condition: string): string {
  return checkFence(condition).ok ? markAsFence(condition) : condition;
}

function randomTest(random: Random): string {
  const field = random.pick(["a", "a", "A", "b", "B", "c", "source", "Source", "time"]);
  const constant = () => {
    if (field === "time") return random.pick(["1", "1.5", "'1970-01-01T00:00:01Z'", "'1970-01-01T00:00:00.002Z'"]);
    if (random.chance(0.1)) return random.pick(["9007199254740993", "-9007199254740993", "c"]);
    const value = randomValue(random);
    return typeof value === "string" ? `'${value}'` : String(value);
  };
  const operator = random.pick(["=", "=", "<>", "<", "<=", ">", ">="]);
  const not = random.chance(0.2) ? "NOT " : "";
  const centre = `${random.pick(latitudes)}, ${random.pick(longitudes)}`;
  const distance = `DISTANCE_KM(${random.pick([`lat, lon, ${centre}`, `${centre}, lat, lon`])})`;
  return random.pick([
    () => `${not}${field} ${operator} ${constant()}`,
    () => `${not}${constant()} ${operator} ${field}`,
    () => `${field} = ${constant()}`,
    () => `${field} ${not}BETWEEN ${constant()} AND ${constant()}`,
    () => `${field} ${not}IN (${several(random.between(1, 6), constant).join(", ")})`,
    () => `${field} IS ${not}NULL`,
    () => `${field} ${not}LIKE '${random.pick(texts)}${random.pick(["", "%", "_", "%z"])}'`,
    () => `${field} LIKE '${random.pick(["a!%", "!a!b%", "a!%%"])}' ESCAPE '!'`,
    () => `${not}${distance} ${operator} ${random.pick([-1, 0, 30, 100, 2000, 12_000, 30_000])}`,
    () => `${not}${random.pick(["c", "a", "TRUE", "FALSE", "NULL", "ABS(a) > 1", "a + 1", "1 IN (a, c)"])}`,
  ])();
}
