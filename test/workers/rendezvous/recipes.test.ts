import { describe, expect, test } from "vitest";
import { blocksOf, textOf } from "../../docs/markdown.ts";
import { recipe } from "../../docs/recipes.ts";
import { expectClose } from "../../support/duckdb.ts";
import { eventually, useServer } from "../../support/server.ts";

/* The recipes of docs/examples.md, in the SQL that stands there. */

const api = useServer();
const [minute, hour] = [60_000, 3_600_000];
const at = Date.parse;

/** `make` is given each time from `from` up to `to`. */
function every(stepMs, from, to, make) {
  const length = (at(to) - at(from)) / stepMs;
  return Array.from({ length }, (_, index) => ({ time: at(from) + index * stepMs, ...make(index) }));
}

/** Saves the queries, sends the readings and seals them. The first query must give the same when it is asked once. */
async function cook(stream, names, readings, { through, settings = {}, attributes = "" }) {
  await api.stream(stream, { clock: "manual", ...settings });
  if (attributes) await api.ok("POST", `/v1/streams/${stream}/attributes`, attributes);
  for (const name of names) await api.query(name, recipe(name));
  await api.send(stream, readings);
  await api.seal(stream, through);
  const { results } = await api.ok("POST", "/v1/sql", { sql: recipe(names[0]) });
  await expectRows(names[0], Object.fromEntries(results.map(({ start, rows }) => [start, rows])));
}

const expectRows = (query, expected) =>
  eventually(async () => {
    const results = await api.results(query);
    const byTime = (entries) => Object.fromEntries(entries.map(([start, rows]) => [at(start), rows]));
    expectClose(byTime(results.map(({ start, rows }) => [start, rows])), byTime(Object.entries(expected)), query);
  });

describe.concurrent("the recipe for", () => {
  test("monthly billing by flat", async () => {
    const hourly = (source, kwh) =>
      every(hour, "2026-02-28T23:00+01:00", "2026-04-01T00:00+02:00", (hours) => ({ source, kwh: kwh(hours) }));
    // The last meter is replaced in mid-month by one that starts from nothing.
    const readings = [
      ...hourly("m-1001", (hours) => 5000 + hours),
      ...hourly("m-1002", (hours) => 70 + hours / 2),
      ...hourly("m-1003", (hours) => (hours <= 300 ? 9000 + 2 * hours : 2 * (hours - 300))),
    ];
    const attributes = /<<END\n(.*?)END/s.exec(blocksOf("docs/examples.md")[0].text)[1];
    const settings = { timezone: "Europe/Oslo" };
    await cook("meters", ["bills"], readings, { through: "2026-04-01T00:00+02:00", settings, attributes });
    // The clocks go forward in one of March's nights.
    const [hours, nightHours] = [31 * 24 - 1, 31 * 8 - 1];
    const unused = { used: null, at_night: null, cost: null };
    await expectRows("bills", {
      "2026-02-01T00:00+01:00": [
        { flat: "1A", ...unused },
        { flat: "2B", ...unused },
      ],
      "2026-03-01T00:00+01:00": [
        { flat: "1A", used: 1.5 * hours, at_night: 1.5 * nightHours, cost: 289.89 },
        { flat: "2B", used: 2 * hours, at_night: 2 * nightHours, cost: 386.52 },
      ],
    });
  });

  test("minutes out of range for each freezer", async () => {
    const day = (source, temp) =>
      every(5 * minute, "2026-01-10T00:00Z", "2026-01-11T00:00Z", (index) => ({ source, temp: temp(index) }));
    const readings = [
      ...day("defrosted", (index) => (index >= 100 && index < 107 ? -4 : -20)),
      ...day("unplugged", () => -19).slice(0, 12),
    ];
    await cook("freezers", ["freezer_log"], readings, { through: "2026-01-11" });
    await expectRows("freezer_log", {
      "2026-01-10": [
        { source: "defrosted", minutes_out: 35, minutes_watched: 1440, warmest: -4 },
        { source: "unplugged", minutes_out: 0, minutes_watched: 55 + 15, warmest: -19 },
      ],
    });
  });

  test("doors left open", async () => {
    const readings = [
      ["front", "2026-01-10T08:00Z", true],
      ["front", "2026-01-10T08:02Z", false],
      ["shed", "2026-01-10T23:30Z", true],
    ].map(([source, time, open]) => ({ source, time, open }));
    await api.stream("doors", { clock: "manual" });
    await api.query("door_now", recipe("door_now"));
    await api.alert(
      "left_open",
      JSON.parse(blocksOf("docs/examples.md").find(({ language }) => language === "json").text),
    );
    await cook("doors", ["door_days"], readings, { through: "2026-01-12" });
    await expectRows("door_days", {
      "2026-01-10": [
        { source: "front", minutes_open: 2, moves: 1 },
        { source: "shed", minutes_open: 30, moves: 0 },
      ],
      "2026-01-11": [
        { source: "front", minutes_open: 0, moves: 0 },
        { source: "shed", minutes_open: 1440, moves: 0 },
      ],
    });
    await eventually(async () => {
      const { changes } = await api.ok("GET", "/v1/alerts/left_open/history");
      expect(changes).toMatchObject([{ state: "firing", group: { source: "shed" } }]);
    });
    expect((await api.ok("GET", "/v1/streams/doors/state?where=open")).sources).toMatchObject([{ source: "shed" }]);
  });

  test("a pump's running hours", async () => {
    // It runs for two hours a day in the first week, and three in the second.
    const watts = (hours) => (hours % 24 < (hours < 168 ? 2 : 3) ? 600 : 0);
    const readings = every(hour, "2026-01-05T00:00Z", "2026-01-19T00:00Z", (hours) => ({
      source: "well",
      watts: watts(hours),
    }));
    const changes = readings.filter((reading, index) => reading.watts !== readings[index - 1]?.watts);
    await cook("pumps", ["pump_weeks", "pump_trend"], changes, { through: "2026-01-19" });
    await expectRows("pump_weeks", {
      "2026-01-05": [{ source: "well", hours: 14, kwh: 8.4, mean_watts: 50 }],
      "2026-01-12": [{ source: "well", hours: 21, kwh: 12.6, mean_watts: 75 }],
    });
    await expectRows("pump_trend", {
      "2026-01-05": [{ source: "well", hours: 14, more_than_before: null }],
      "2026-01-12": [{ source: "well", hours: 21, more_than_before: 7 }],
    });
  });

  test("wind", async () => {
    const readings = [
      ["a", 350, 4],
      ["a", 30, 4],
      ["b", 270, 9],
      ["b", 90, 1],
    ].map(([source, bearing, speed], index) => ({ source, bearing, speed, time: at("2026-01-10") + index * minute }));
    await cook("masts", ["wind"], readings, { through: "2026-01-11" });
    await expectRows("wind", {
      "2026-01-10": [
        { source: "a", mean: 4, gust: 4, direction: 10 },
        { source: "b", mean: 5, gust: 9, direction: 270 },
      ],
    });
  });

  test("daily air quality by district", async () => {
    const [from, noon, to] = ["2026-07-01T00:00+01:00", "2026-07-01T12:00+01:00", "2026-07-02T00:00+01:00"];
    const readings = [
      ...every(minute, from, noon, () => ({ source: "eager", pm25: 20 })),
      ...every(hour, noon, to, () => ({ source: "eager", pm25: 4 })),
      ...every(hour, from, to, () => ({ source: "steady", pm25: 8 })),
      ...every(hour, from, to, () => ({ source: "faulty", pm25: 999 })),
      ...every(hour, from, noon, () => ({ source: "brief", pm25: 1 })),
      ...every(hour, from, to, () => ({ source: "harbour", pm25: 15 })),
    ];
    const attributes = "source,district\neager,West\nsteady,West\nfaulty,West\nbrief,West\nharbour,East\n";
    await cook("air_sensors", ["air_days", "air_districts"], readings, { through: to, attributes });
    await expectRows("air_districts", {
      [from]: [
        { district: "East", pm25: 15, sensors: 1 },
        { district: "West", pm25: 12, sensors: 3 },
      ],
    });
    const { results } = await api.ok("GET", "/v1/queries/air_districts/results?fill=null&from=2026-06-29T23:00Z");
    expect(results.map(({ rows }) => rows.map(({ pm25 }) => pm25))).toEqual([
      [null, null],
      [15, 12],
    ]);
  });
});

test("every recipe is run here, or by the test of the paper's examples", () => {
  const tests = ["recipes", "examples"].map((name) => textOf(`test/workers/rendezvous/${name}.test.ts`)).join();
  const blocks = blocksOf("docs/examples.md").filter(({ language }) => language === "sql");
  const names = blocks.map(({ text }) => /^-- (\w+)\n/.exec(text)[1]);
  expect(names.filter((name) => !tests.includes(`"${name}"`))).toEqual([]);
});
