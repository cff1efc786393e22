import { expect, test } from "vitest";
import { eventually, useServer } from "../../support/server.ts";
import { variantOf } from "../../support/variant.ts";
import { T } from "../traffic.ts";

const api = useServer({ worker: variantOf("test/workers/variants/few-queries-worker.ts") });
const put = (name, sql) => api.request("PUT", `/v1/queries/${name}`, { sql });
const counting = (from) => `SELECT COUNT(*) AS n FROM ${from} WINDOW 1m`;

test("a query that is named before it is made takes the name, and is read by those that named it", async () => {
  await api.stream("air", { clock: "manual" });
  await api.query("total", "SELECT SUM(n) AS n FROM counts WINDOW 2m");
  expect((await api.ok("GET", "/v1/queries/total")).warnings).toEqual([
    expect.stringContaining("Nothing has been sent"),
  ]);
  const [named, adHoc] = [
    await api.subscribe({ query: "total" }),
    await api.subscribe({ sql: "SELECT * FROM counts" }),
  ];

  expect(await put("counts", counting("air"))).toMatchObject({
    status: 201,
    body: { warnings: [expect.stringContaining("now read by total")] },
  });
  expect(await api.ok("GET", "/v1/queries/total")).toMatchObject({ stream: null, inputs: ["counts"], warnings: [] });
  expect((await api.request("GET", "/v1/streams/counts")).status).toBe(404);
  await api.send("air", [{ time: T }, { time: T + 1 }, { time: T + 60_000 }]);
  await api.seal("air", T + 120_000);
  expect(await api.results("total")).toMatchObject([{ rows: [{ n: 3 }] }]);
  await eventually(() => expect(named.results().at(-1)).toMatchObject({ closed: true, rows: [{ n: 3 }] }));
  expect(adHoc.gapsAndErrors()).toMatchObject([
    { code: "query_changed", message: expect.stringContaining("now a query") },
  ]);
});

test("a subscription alone keeps no name from a query", async () => {
  await api.subscribe({ sql: counting("watched") });
  expect((await put("watched", counting("wind"))).status).toBe(201);
});

test("a query that needs its input first is told so, and takes no name", async () => {
  const { status, body } = await put("busy", "SELECT n FROM later WHERE n > 5");
  expect([status, body.message]).toEqual([
    400,
    expect.stringContaining("If later is meant to be a query, create it first"),
  ]);
  expect((await api.request("GET", "/v1/streams/later")).status).toBe(404);
});

test("a query that its readers could not read says which and why, and changes nothing", async () => {
  await api.query("mean", "SELECT AVG(temp) FROM input WINDOW 1h");
  const refusal = (reason) => ({ status: 409, body: { message: expect.stringMatching(reason) } });
  expect(await put("input", counting("wind"))).toMatchObject(refusal(/mean names input.*"temp".*delete mean first/));
  expect(await put("input", "SELECT 1 AS temp FROM mean")).toMatchObject(refusal(/would read itself/));
  expect(await api.ok("GET", "/v1/queries/mean")).toMatchObject({ version: 1, stream: "input" });
  await api.ok("DELETE", "/v1/queries/mean");
  expect((await put("input", counting("wind"))).status).toBe(201);
});

test.each([
  ["reading", (name) => api.send(name, { v: 1 })],
  ["setting", (name) => api.stream(name)],
  ["alert", (name) => api.alert(name, { stream: name, silent: "1h" })],
])("a stream that has had any %s keeps its name", async (name, use) => {
  await api.query(`of_${name}`, counting(name));
  await use(name);
  expect(await put(name, counting("wind"))).toMatchObject({ status: 409, body: { code: "name_taken" } });
  expect(await api.ok("GET", `/v1/queries/of_${name}`)).toMatchObject({ stream: name, warnings: [] });
});

test("of queries that race for a stream's last places, those that are refused leave nothing", async () => {
  await api.stream("full");
  const replies = await Promise.all([0, 1, 2, 3, 4, 5, 6, 7].map((index) => put(`racer${index}`, counting("full"))));
  expect(replies.map(({ status }) => status).sort()).toEqual([201, 201, 201, 201, 409, 409, 409, 409]);
  const { queries } = await api.ok("GET", "/v1/queries");
  expect(queries.filter(({ stream }) => stream === "full").map(({ name }) => name)).toEqual(
    replies.flatMap(({ body }) => body.name ?? []),
  );
});
