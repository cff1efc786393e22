import { ok, strictEqual } from "node:assert";
import { printTable, quantile, spread, verdict, whole } from "../harness/figures.ts";
import { sendHistory, small } from "./history.ts";
import { influxVersion, startInflux } from "./influx.ts";
import type { Store } from "./store.ts";
import { inTurns } from "./turns.ts";

/** By start and source. */
type Means = Map<string, number>;
type Result = { start?: string; rows: { source: string; mean: number }[] };
type Series = { tags: { source: string }; values: [number, number][] };

/** Throws unless both sides give the same means. */
export async function compareGroupedMean(store: Store): Promise<void> {
  const version = influxVersion();
  if (version === undefined) return console.log("\ninfluxd is absent, so the grouped mean is not compared.");
  await store.load(small);
  const influx = await startInflux();
  const rows = [["by", "bridgenet, ms", `${version}, ms`, "its time ÷ ours", "target"]];
  try {
    await sendHistory(small, influx.write);
    await influx.flushed();
    for (const hourly of [false, true]) {
      const [ours, theirs]: [Means, Means] = [new Map(), new Map()];
      const [ourMs, theirMs] = await inTurns(
        async () => {
          const sql = `SELECT source, AVG(temperature) AS mean FROM small GROUP BY source ${hourly ? "WINDOW 1h" : ""}`;
          const answer = await store.call("POST", "/v1/sql", { sql });
          for (const { start, rows } of (answer.results ?? [answer]) as Result[])
            for (const { source, mean } of rows) ours.set(`${start ? Date.parse(start) : 0} ${source}`, mean);
        },
        async () => {
          const { series } = await influx.query(
            `SELECT mean(temperature) FROM motes WHERE time >= ${small.from}ms AND time < ${small.to}ms
             GROUP BY source${hourly ? ", time(1h)" : ""}`,
          );
          for (const { tags, values } of series as Series[])
            for (const [start, mean] of values) theirs.set(`${hourly ? start : 0} ${tags.source}`, mean);
        },
      );
      strictEqual(ours.size, theirs.size);
      for (const [key, mean] of theirs) ok(Math.abs(ours.get(key)! - mean) < 1e-6, `The means of ${key} differ.`);
      const ratios = theirMs.map((ms, round) => ms / ourMs[round]!);
      rows.push([
        hourly ? "source and hour" : "source",
        spread(ourMs, whole),
        spread(theirMs, whole),
        spread(ratios, (ratio) => ratio.toFixed(2)),
        verdict("≥ 1", quantile(ratios, 0.5) >= 1),
      ]);
    }
  } finally {
    await influx.stop();
  }
  printTable(`A grouped mean over ${whole(small.readings)} readings, each side on one thread`, rows);
}
