import { describe, expect, test } from "vitest";
import { expectClose } from "../../support/duckdb.ts";
import { eventually, useServer } from "../../support/server.ts";

const api = useServer();
const T = Date.UTC(2026, 1, 2, 8);
const minute = 60_000;
let made = 0;

/** Readings of one source, as [minutes after T, value]. */
const readingsOf = (source, field, points) =>
  points.map(([minutes, value]) => ({ source, time: T + minutes * minute, [field]: value }));

/** The rows of each hour, which a query made first, one made afterwards and /v1/sql must agree on. */
async function hourly(columns, readings, hours = 1) {
  const stream = `s${made++}`;
  const sql = `SELECT ${columns} FROM ${stream} WINDOW 1h`;
  await api.stream(stream, { clock: "manual" });
  await api.query(`${stream}-live`, sql);
  for (const reading of readings.toReversed()) await api.send(stream, reading);
  await eventually(async () => expect((await api.ok("POST", "/v1/sql", { sql })).complete).toBe(true));
  await api.seal(stream, T + hours * 60 * minute);
  await api.query(`${stream}-later`, sql, "all");
  const { results, warnings } = await api.ok("POST", "/v1/sql", { sql });
  const rows = results.map((result) => result.rows[0]);
  for (const query of ["live", "later"]) {
    const history = async () => (await api.results(`${stream}-${query}`)).map((result) => result.rows[0]);
    await eventually(async () => expectClose(await history(), rows, query));
  }
  expect((await api.ok("GET", `/v1/queries/${stream}-live`)).warnings).toEqual(warnings);
  return { rows, warnings };
}

describe.concurrent("what people ask of sensors", () => {
  test("a water meter's hours add up to its last reading less its first", async () => {
    const meter = readingsOf("m", "litres", [
      [5, 7000],
      [50, 7012],
      [65, 7030],
      [170, 7031],
    ]);
    expect(await hourly("INCREASE(litres) AS used", meter, 3)).toEqual({
      rows: [{ used: 12 }, { used: 18 }, { used: 1 }],
      warnings: [],
    });
  });

  test("each meter is followed by itself, through a restart, a small step back and a misreading", async () => {
    const restarted = readingsOf("a", "kwh", [
      [0, 840],
      [10, 845],
      [20, 1],
      [30, 4],
    ]);
    const unsteady = readingsOf("b", "kwh", [
      [1, 20_000],
      [11, 19_999],
      [21, 20_003],
      [31, 0],
      [41, 20_010],
    ]);
    expect((await hourly("INCREASE(kwh) AS used", [...restarted, ...unsteady])).rows).toEqual([{ used: 9 + 10 }]);
  });

  test("a rate sees a reset that the window's ends do not show, and adds up its sources' rates", async () => {
    const readings = [
      ...readingsOf("a", "packets", [
        [0, 0],
        [1, 600],
        [2, 60],
        [3, 1200],
      ]),
      ...readingsOf("b", "packets", [
        [10, 5],
        [20, 605],
      ]),
    ];
    expect((await hourly("RATE(packets) AS rate", readings)).rows).toEqual([{ rate: 1800 / 180 + 1 }]);
  });

  test("a falling level is no counter, and a counter function on it is warned of", async () => {
    const silo = readingsOf("silo", "kg", [
      [0, 5000],
      [20, 3800],
      [40, 2600],
    ]);
    expectClose(await hourly("DELTA(kg) AS change, SLOPE(kg) AS slope", silo), {
      rows: [{ change: -2400, slope: -1 }],
      warnings: [],
    });
    const { warnings } = await hourly("INCREASE(kg) AS used", silo);
    expect(warnings).toEqual([expect.stringMatching(/^"kg" mostly falls.*DELTA/)]);
  });

  test("a kettle that reports on change is weighed by time, into the hours in which it says nothing", async () => {
    const kettle = readingsOf("k", "watts", [
      [0, 0],
      [30, 2000],
      [31, 2000],
      [33, 2],
    ]);
    const columns =
      "TIME_AVG(watts) AS mean, INTEGRAL(watts) AS joules, DURATION(watts > 100) AS seconds, CHANGES(watts) AS changes, COUNT(*) AS n";
    const joules = 2000 * 180 + 2 * 27 * 60;
    expectClose((await hourly(columns, kettle, 2)).rows, [
      { mean: joules / 3600, joules, seconds: 180, changes: 2, n: 4 },
      { mean: 2, joules: 7200, seconds: 0, changes: 0, n: 0 },
    ]);
  });

  test("the mean of two bearings either side of north is north", async () => {
    const vane = readingsOf("v", "bearing", [
      [0, 340],
      [10, 24],
    ]);
    const mean = "ROUND(DEGREES(ATAN2(AVG(SIN(RADIANS(bearing))), AVG(COS(RADIANS(bearing)))))) AS mean";
    expect((await hourly(mean, vane)).rows).toEqual([{ mean: 2 }]);
  });
});

test("under a fence, no step or held value comes from a reading outside it", async () => {
  await api.stream("moved", { clock: "manual" });
  const tenants = ["old", "old", "new", "new"];
  const points = [
    [0, 500],
    [30, 600],
    [70, 700],
    [80, 701],
  ];
  await api.send(
    "moved",
    readingsOf("m", "kwh", points).map((reading, index) => ({ ...reading, tenant: tenants[index] })),
  );
  const { token } = await api.ok("POST", "/v1/tokens", { history: ["moved"], where: "tenant = 'new'" });
  const sql = "SELECT INCREASE(kwh) AS used, TIME_AVG(kwh) AS mean FROM moved";
  const ask = (headers?) => api.ok("POST", "/v1/sql", { sql, from: T + 60 * minute }, headers);
  expect((await ask()).rows).toEqual([{ used: 101, mean: 650 }]);
  expect((await ask({ authorization: `Bearer ${token}` })).rows).toEqual([{ used: 1, mean: 700 }]);
});
