import { strictEqual } from "node:assert";
import { readingsPerBody } from "./harness/bodies.ts";
import { compare } from "./harness/rounds.ts";
import { connections, startBridgenet, type Target, workerAt } from "./harness/targets.ts";

/** The ingestion rate under a query that follows each source and groups by an attribute, beside a plain mean. */

const sites = 20;
const queries = {
  series:
    "SELECT COUNT(*) AS n, site, INCREASE(kwh) AS used, TIME_AVG(watts) AS mean FROM motes GROUP BY site WINDOW 1m",
  plain: "SELECT COUNT(*) AS n, AVG(watts) AS mean FROM motes WINDOW 1m",
};

export async function compareSeries(): Promise<void> {
  // With few sources a parcel has hundreds of readings of each. With many it has a few dozen.
  for (const sourcesPerConnection of [50, 1000]) {
    const sources = connections * sourcesPerConnection;
    const side = (query: keyof typeof queries) => () => start(queries[query], sourcesPerConnection);
    await compare({
      title: `POSTs of 1,000 readings as CSV, in order, from ${sources.toLocaleString("en")} sources`,
      own: { label: "INCREASE, TIME_AVG, attribute", start: side("series") },
      rivals: [{ label: "AVG", start: side("plain"), goal: 0.8 }],
      makeBody: Object.assign(() => Buffer.alloc(0), { readings: readingsPerBody }),
    });
  }
  console.log("Nothing was rebuilt.");
}

/** It makes its own bodies: each connection has sources to itself, so that no source's readings overtake each other. */
async function start(sql: string, sourcesPerConnection: number): Promise<Target> {
  const worker = await workerAt("bench/workers/counting-folds.ts");
  const target = await startBridgenet({ worker }, [{ sql, share: 1 }]);
  const idle = Array.from({ length: connections }, (_, index) => meters(index, sourcesPerConnection));
  if (sql === queries.series) {
    const rows = idle.flatMap(({ ids }) => ids).map((id, index) => `${id},site-${index % sites}`);
    await target.call("POST", "/v1/streams/motes/attributes", ["source,site", ...rows].join("\n"));
  }
  return {
    ...target,
    async post(_, readings) {
      const sender = idle.pop()!;
      await target.post(sender.nextBody(), readings);
      idle.push(sender);
    },
    async finish() {
      const folds = await target.call("GET", "/folds");
      await target.finish();
      strictEqual(folds, "0", `Stored readings were folded again for ${sql}`);
    },
  };
}

/** Each body is a template with new times and counters stamped on it, so that making one costs next to nothing. */
function meters(connection: number, count: number) {
  const ids = Array.from({ length: count }, (_, index) => `meter-${connection}-${index}`);
  const [timeMark, counterMark] = ["T".repeat(13), "C".repeat(7)];
  const lines = Array.from(
    { length: readingsPerBody },
    (_, row) => `${ids[row % count]},${timeMark},${counterMark}.${row % 10},${100 + ((row * 37) % 900)}.5`,
  );
  const text = ["source,time,kwh,watts", ...lines].join("\n");
  const template = Buffer.from(text);
  const places = Array.from(text.matchAll(new RegExp(timeMark, "g")), ({ index }) => index);
  let [timeMs, counter] = [0, 1_000_000];
  const nextBody = () => {
    const body = Buffer.from(template);
    timeMs = Math.max(timeMs, Date.now() - readingsPerBody / count);
    for (let from = 0; from < places.length; from += count) {
      const stamp = Buffer.from(`${++timeMs},${++counter}`);
      for (const place of places.slice(from, from + count)) body.set(stamp, place);
    }
    return body;
  };
  return { ids, nextBody };
}
