import { deleteReadings } from "../../control/archive/deletion.ts";
import { resultHistory } from "../../control/queries/results/results.ts";
import { minute, T } from "./world.ts";

export const remove = (world, stream, from, to) =>
  world.run(deleteReadings(world.cluster.worker(), stream, { from, to }));

export const page = (world, name, range = {}, reader = {}) =>
  world.run(
    resultHistory(
      world.cluster.worker(),
      name,
      { from: -Infinity, to: Infinity, after: null, limit: 1000, ...range },
      reader,
    ),
  );

/** The results of one version, also where the history lists a newer one. */
export const resultsOfVersion = async (world, name, version) =>
  (await page(world, name, { version })).results.map((json) => JSON.parse(json));

export const backfillOf = async (world, name) => (await world.run(world.worker.query(name))).backfill;

/** One reading in each of these minutes, counted from `T`. */
export const inMinutes = (minutes, v = 1) => minutes.map((each) => ({ site: "oslo", v, time: T + each * minute }));

export const range = (from, to) => Array.from({ length: to - from }, (_, index) => from + index);

export const minuteOf = (time) => (Date.parse(time) - T) / minute;

/** Makes histories move to the bucket after a few results. */
export const shrinkHistories = (world) =>
  Object.assign(world.cluster.tunables, { historyBytes: 4000, historyFileBytes: 1500 });

export const historyFiles = (world) =>
  [...world.cluster.bucket.files.keys()].filter((key) => key.startsWith("queries/"));
