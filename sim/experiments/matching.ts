/** What a reading costs to match as subscriptions multiply, beside a scan of them all. */
import { isDeepStrictEqual } from "node:util";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { planOf } from "../../control/queries/plans.ts";
import { Batch } from "../../core/batch/batch.ts";
import { type Filter, filterOf } from "../../core/matching/filter.ts";
import { FilterIndex } from "../../core/matching/index/filter-index.ts";
import { Scope } from "../../core/sql/evaluate/cursor.ts";
import type { FilterPlan } from "../../core/sql/plan/plan.ts";
import { batchOf, readingsOf } from "../../test/support/batches.ts";
import { Random } from "../platform/random.ts";
import { report } from "./support/report.ts";
import { median } from "./support/statistics.ts";
import { timed } from "./support/timed.ts";

const counts = { few: 10_000, many: 100_000 } as const;
const batchReadings = 1000;
const batchCount = 50;
/** A scan is too slow for whole batches, and this many rows are enough to amortize the cost of visiting each filter. */
const scannedReadings = 200;
const rounds = 5;

const targets = { speedUp: 100, growth: 3 } as const;

const several = <Item>(length: number, make: (index: number) => Item) =>
  Array.from({ length }, (_, index) => make(index));

/** Sources, levels and the map's area all grow with the subscriptions, so that a reading matches as many of them. */
function workloadOf(count: number): { filters: Filter[]; batches: Batch[] } {
  const random = new Random(1);
  const source = () => `s${random.between(1, count)}`;
  const level = () => random.between(0, 10 * count);
  const degrees = () => Number(((random.next() - 0.5) * Math.sqrt(count) * 0.1).toFixed(4));
  const band = (from = level()) => `level BETWEEN ${from} AND ${from + 9}`;
  const conditions = [
    () => `kind = 'air' AND source = '${source()}'`,
    () => `source = '${source()}' AND t > ${random.between(0, 40)}`,
    () => `kind = 'air' AND ${band()}`,
    () => `source IN ('${several(4, source).join("', '")}')`,
    () => `source = '${source()}' OR ${band()}`,
    () => `DISTANCE_KM(lat, lon, ${degrees()}, ${degrees()}) < 6`,
  ];
  const texts = new Set<string>();
  while (texts.size < count) texts.add(`SELECT * FROM s WHERE ${conditions[texts.size % conditions.length]!()}`);
  const reading = () => ({
    source: source(),
    kind: random.chance(0.9) ? "air" : "soil",
    t: 40 * random.next(),
    level: level(),
    lat: degrees(),
    lon: degrees(),
  });
  return {
    filters: [...texts].map((sql) => filterOf(sql, filterPlanOf(sql))),
    batches: several(batchCount, () => batchOf(several(batchReadings, reading))),
  };
}

const filterPlanOf = (sql: string) => planOf(sql) as FilterPlan;

/** Each filter's holder is its position. */
function indexOf(filters: readonly Filter[]): FilterIndex<number> {
  const index = new FilterIndex<number>();
  for (const [holder, filter] of filters.entries()) index.add(filter, holder);
  return index;
}

/**
 * The fastest match without an index: filters are compiled first, columns are found once a batch, and nothing is
 * projected.
 */
function scannerOf(filters: readonly Filter[]): (batch: Batch) => Map<number, number[]> {
  const scope = new Scope();
  const conditions = filters.map(({ sql }) => scope.formula(filterPlanOf(sql).where!));
  return (batch) => {
    const cursor = scope.open(batch);
    const everyRow = Uint16Array.from(batch.times.keys());
    const matches = new Map<number, number[]>();
    for (const [holder, condition] of conditions.entries()) {
      const rows = cursor.filter(condition, everyRow);
      if (rows.length > 0) matches.set(holder, [...rows]);
    }
    return matches;
  };
}

const processorUs = (work: () => void) => 1000 * timed(work).processorMs;

/** Batches are opened afresh, so that decoding their texts counts every time. */
function usPerReading(batches: readonly Batch[], match: (batch: Batch) => unknown): number {
  const us = processorUs(() => {
    for (const { bytes } of batches) match(new Batch(bytes));
  });
  return us / batches.reduce((total, { count }) => total + count, 0);
}

function heapBytes(): number {
  setFlagsFromString("--expose-gc");
  runInNewContext("gc")();
  return process.memoryUsage().heapUsed;
}

/** Measures a cold start. The filters are parsed from stored text, so all that the index keeps of them is counted. */
function measureStart(filters: readonly Filter[], batches: readonly Batch[]) {
  const stored = JSON.stringify(filters);
  const emptyBytes = heapBytes();
  let index = new FilterIndex<number>();
  const addUs = processorUs(() => (index = indexOf(JSON.parse(stored))));
  const addedBytes = heapBytes() - emptyBytes;
  const firstUs = batchReadings * usPerReading(batches.slice(0, 1), (batch) => index.match(batch));
  usPerReading(batches, (batch) => index.match(batch));
  const warmBytes = heapBytes() - emptyBytes;
  // Reading `size` keeps the index alive through the last collection.
  return { addUs, addedBytes, firstUs, warmBytes, size: index.size, storedBytes: stored.length };
}

function prepare(count: number) {
  const { filters, batches } = workloadOf(count);
  const index = indexOf(filters);
  // This first pass also compiles the filters that the timed ones will test.
  const matches = batches.flatMap((batch) => [...index.match(batch).values()]).flat();
  const time = () => usPerReading(batches, (batch) => index.match(batch));
  return { filters, batches, index, time, matchesPerReading: matches.length / (batchCount * batchReadings) };
}

export function run(): boolean {
  const cold = workloadOf(counts.few);
  const start = measureStart(cold.filters, cold.batches);
  const few = prepare(counts.few);
  const many = prepare(counts.many);
  const scan = scannerOf(many.filters);

  let agrees = isDeepStrictEqual(scannerOf(few.filters)(few.batches[0]!), few.index.match(few.batches[0]!));
  const times = several(rounds, (round) => {
    const batch = batchOf(readingsOf(many.batches[round]!).slice(0, scannedReadings));
    let scanned: unknown;
    const scanUs = usPerReading([batch], (opened) => (scanned = scan(opened)));
    agrees &&= isDeepStrictEqual(scanned, many.index.match(batch));
    return { scanUs, pairs: several(3, () => ({ fewUs: few.time(), manyUs: many.time() })) };
  });
  const pairs = times.flatMap((time) => time.pairs);
  const scanUs = median(times.map((time) => time.scanUs));
  const fewUs = median(pairs.map((pair) => pair.fewUs));
  const manyUs = median(pairs.map((pair) => pair.manyUs));

  const [fewName, manyName] = [counts.few, counts.many].map((count) => count.toLocaleString("en"));
  const line = (name: string, figure: string) => ({ cells: [name, figure, ""] });
  const megabytes = (bytes: number) => `${(bytes / 1e6).toFixed(1)} MB`;
  return report(
    `Equalities, ranges, IN, OR and DISTANCE_KM; batches of ${batchReadings}; processor time, medians of ${rounds} rounds`,
    ["", "measured", "target"],
    [
      line(`${fewName} subscriptions: a reading, by index`, `${fewUs.toFixed(2)} µs`),
      line("  matches a reading", few.matchesPerReading.toFixed(2)),
      line(`${manyName} subscriptions: a reading, by index`, `${manyUs.toFixed(2)} µs`),
      line("  matches a reading", many.matchesPerReading.toFixed(2)),
      line("  by scan", `${scanUs.toFixed(0)} µs`),
      {
        cells: ["scan ÷ index", `${(scanUs / manyUs).toFixed(0)} ×`, `≥ ${targets.speedUp} ×`],
        met: scanUs >= targets.speedUp * manyUs,
      },
      {
        cells: [`${manyName} ÷ ${fewName}`, `${(manyUs / fewUs).toFixed(2)} ×`, `≤ ${targets.growth} ×`],
        met: manyUs <= targets.growth * fewUs,
      },
      { cells: ["index and scan agree", agrees ? "yes" : "no", "yes"], met: agrees },
      line(
        `cold start, once: read and add ${start.size.toLocaleString("en")}`,
        `${(start.addUs / 1000).toFixed(0)} ms`,
      ),
      line("  as JSON", megabytes(start.storedBytes)),
      line("  heap", megabytes(start.addedBytes)),
      line("  first batch", `${(start.firstUs / 1000).toFixed(0)} ms`),
      line(`  heap after ${batchCount} batches`, megabytes(start.warmBytes)),
    ],
  );
}
