import { Scan } from "../../../cluster/archive/scan.ts";
import { foldingPlan } from "../../../core/archive/scan-sql.ts";
import { PartialAggregate } from "../../../core/folds/partial-aggregate.ts";
import { earliestMs, latestMs } from "../../../core/protocol/time.ts";
import { minute, second, T, World } from "../../support/world.ts";

export const allTime = { from: earliestMs, to: latestMs };
const budget = { readings: 1e9, steps: 1e15 };

/** Readings of seven sources, two at each second, that start an hour before the world does. */
export const readingsFrom = (first, count) =>
  Array.from({ length: count }, (_, index) => first + index).map((v) => ({
    source: `s${v % 7}`,
    time: T - 60 * minute + (v >> 1) * second,
    v,
    kind: v % 3 === 0 ? "third" : "other",
  }));

/** A stream with no query, whose files are small, and the ways to scan it. */
export class Stored {
  sent = [];

  static async start(tunables = {}) {
    const stored = new Stored();
    stored.world = await World.start({ sql: "" });
    const small = { segmentMs: minute, fileReadings: 50, taskReadings: 100 };
    Object.assign(stored.world.cluster.tunables, small, tunables);
    stored.caller = stored.world.cluster.worker();
    return stored;
  }

  /** 600 readings in Parquet files, and 100 in the leaf's log. */
  static async filled() {
    const stored = await Stored.start();
    await stored.archive(readingsFrom(0, 600));
    await stored.send(readingsFrom(600, 100));
    return stored;
  }

  get files() {
    return this.world.cluster.bucket.files;
  }

  directory = () => this.world.run(this.world.worker.directory("s"));

  async send(readings) {
    this.sent.push(...[readings].flat());
    await this.world.send(readings);
  }

  async archive(readings) {
    await this.send(readings);
    await this.world.pass(10 * minute);
  }

  async open(span = allTime, limits = {}) {
    return this.world.run(Scan.open(this.caller, await this.directory(), span, { budget: { ...budget, ...limits } }));
  }

  async plan(cut) {
    const request = { cut, span: allTime, order: "asc", readings: 1e9, alignMs: 1 };
    const { rendezvous } = await this.directory();
    return (await this.world.run(this.caller.call("rendezvous", rendezvous, "plan", request))).plan;
  }

  all(iterable) {
    const collect = async () => {
      const items = [];
      for await (const item of iterable) items.push(item);
      return items;
    };
    return this.world.run(collect());
  }

  pages = async (request = {}, scan?) => this.all((scan ?? (await this.open())).readings({ order: "asc", ...request }));
  readings = async (request = {}, scan?) => readingsIn(await this.pages(request, scan));
  parts = async (sql, order = "asc", scan?) =>
    this.all((scan ?? (await this.open())).panes({ sql, order, groupsMax: 100_000 }));
}

export const readingsIn = (pages) =>
  pages.flatMap(({ batch, rows }) =>
    Array.from(rows, (row) => ({
      source: batch.source(row),
      time: batch.times[row],
      ...Object.fromEntries(batch.entries(row)),
    })),
  );

export function rowsIn(sql, panes) {
  const plan = foldingPlan({ sql });
  return panes.flatMap(({ start, partial }) =>
    plan.finish(PartialAggregate.decode(partial)).rows.map((row) => ({ start, ...row })),
  );
}

export const byTimeAndSource = (readings) =>
  readings.toSorted((left, right) => left.time - right.time || left.source.localeCompare(right.source));

/** The span that some spans tile, in this order. Null if they leave a gap or overlap. */
export function tiled(parts, order = "asc") {
  const spans = (order === "asc" ? parts : parts.toReversed()).map(({ span }) => span);
  const touch = spans.every(({ from, to }, index) => from <= to && (index === 0 || from === spans[index - 1].to));
  return touch ? { from: spans[0].from, to: spans.at(-1).to } : null;
}
