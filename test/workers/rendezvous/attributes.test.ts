import { expect, test } from "vitest";
import { environmentFor, run } from "../../support/cli.ts";
import { directoryWith } from "../../support/fixtures.ts";
import { eventually, token, useServer } from "../../support/server.ts";

const api = useServer();
const set = (stream, table, query = "") => api.request("POST", `/v1/streams/${stream}/attributes${query}`, table);
const at = (minute) => `2024-01-31T10:0${minute}:00.000Z`;

test("a spreadsheet's columns become fields in queries, SQL, stored readings, exports, state and deletions", async () => {
  await api.stream("air", { clock: "manual" });
  await api.send("air", [
    { source: 7, time: at(0), v: 1 },
    { source: "b", time: at(0), v: 2, site: "sent" },
    { source: 7, time: at(1), v: 4 },
  ]);
  const sql = "SELECT site, SUM(v) AS v FROM air GROUP BY site WINDOW 1m";
  await api.query("sites", sql, "all");
  await api.seal("air", at(2));
  expect((await set("air", "\ufeffsource;site;floor\r\n7;Tromsø;2\r\nb;Oslo;\r\n")).body).toEqual({
    sources: 2,
    changed: 2,
  });
  await set("air", { source: "7", site: "Bergen" }, `?from=${at(1)}`);

  const rows = [
    [
      { site: "Bergen", v: 1 },
      { site: "sent", v: 2 },
    ],
    [{ site: "Bergen", v: 4 }],
  ];
  const rowsOf = (results) => results.map((result) => result.rows);
  expect(rowsOf((await api.ok("POST", "/v1/sql", { sql })).results)).toEqual(rows);
  await eventually(async () => expect(rowsOf(await api.results("sites"))).toEqual(rows));
  expect((await api.query("floors", "SELECT SUM(floor) FROM air WINDOW 1m")).warnings).toEqual([]);

  const headers = { authorization: `Bearer ${token}` };
  const exported = await fetch(`${api.url}/v1/streams/air/readings?format=csv`, { headers });
  expect((await exported.text()).split("\r\n").slice(0, 3)).toEqual([
    "source,time,floor,site,v",
    `7,${at(0)},2,Bergen,1`,
    `b,${at(0)},,sent,2`,
  ]);
  const first = await api.ok("GET", "/v1/streams/air/state?limit=1");
  expect(first.sources).toEqual([{ source: "7", time: at(1), floor: 2, site: "Bergen", v: 4 }]);
  expect(await api.ok("GET", `/v1/streams/air/state?after=${first.next}`)).toMatchObject({
    sources: [{ source: "b", site: "Oslo" }],
    next: null,
  });

  expect(await api.ok("DELETE", "/v1/streams/air/readings?where=floor = 2 AND v = 4")).toEqual({ deleted: 1 });
  expect((await api.ok("GET", "/v1/streams/air/state?where=floor = 2")).sources).toMatchObject([{ time: at(0), v: 1 }]);
  await set("air", "source,floor\n7,\n", "?from=2000-01-01");
  const { readings } = await api.ok("GET", "/v1/streams/air/readings?source=7");
  expect(readings).toEqual([{ source: "7", time: at(0), site: "Bergen", v: 1 }]);
});

test("a sensor cannot send its way into another tenant's fence, and a fence follows a change at once", async () => {
  await set("flats", "source,tenant\na,ann\nb,bob", "?from=0001-01-01");
  const grant = { read: ["flats"], history: ["flats"], where: "Tenant = 'ann'" };
  const issued = (await api.ok("POST", "/v1/tokens", grant)).token;
  const socket = await api.subscribe({ sql: "SELECT * FROM flats", token: issued });
  await api.send("flats", [
    { source: "b", v: 1, Tenant: "ann", tenant: "ann" },
    { source: "b", v: 1, tenant: "ann", time: at(0) },
    { source: "a", v: 2, TENANT: "bob" },
  ]);
  await eventually(() => expect(socket.readings()).toHaveLength(1));
  await set("flats", "source,tenant\na,bob\nb,ann");
  await api.send("flats", [
    { source: "a", v: 3 },
    { source: "b", w: 4 },
  ]);

  const seen = [
    { source: "a", time: expect.any(String), v: 2, tenant: "ann" },
    { source: "b", time: expect.any(String), w: 4, tenant: "ann" },
  ];
  await eventually(() => expect(socket.readings()).toEqual(seen));
  const get = (path) => api.ok("GET", path, undefined, { authorization: `Bearer ${issued}` });
  expect((await get("/v1/streams/flats/readings")).readings).toEqual(seen);
  expect((await get("/v1/sql?sql=SELECT * FROM flats")).rows).toEqual(seen);
  expect((await get("/v1/streams/flats/state")).sources).toEqual(seen);
  expect((await get("/v1/streams/flats/state?where=v = 1")).sources).toEqual([]);
});

test("a source may have 1 KiB, and a table with one that has more changes nothing", async () => {
  const full = { source: "a", note: "ø".repeat(510) };
  expect((await set("full", full)).status).toBe(200);
  const refused = await set("full", "source,x\nb,1\na,1");
  expect([refused.status, refused.body.code]).toEqual([413, "attributes_too_large"]);
  expect(await api.ok("GET", "/v1/streams/full/attributes")).toEqual({ attributes: [full], next: null });
});

test("the command line sets attributes from a file, lists them and shows the state", async () => {
  const cwd = directoryWith({ "good.csv": "source,site\nf1,oslo\nf2,rome\n", "bad.csv": "source,site\nf1,a\nf1,b\n" });
  const bridgenet = (...words) => run(words, { env: environmentFor(api), cwd });
  await api.send("fridge", { source: "f1", time: at(0), temp: 4 });
  expect((await bridgenet("attributes", "set", "fridge", "good.csv")).stdout).toBe("2 sources, 2 changed.\n");
  const [listed, state, bad] = await Promise.all([
    bridgenet("attributes", "fridge"),
    bridgenet("state", "fridge", "--where", "site = 'oslo'", "--json"),
    bridgenet("attributes", "set", "fridge", "bad.csv"),
  ]);
  expect(listed.stdout).toBe("source  site\nf1      oslo\nf2      rome\n");
  expect(state.values).toEqual([{ source: "f1", time: at(0), site: "oslo", temp: 4 }]);
  expect(bad).toMatchObject({ code: 1, stderr: expect.stringContaining("bad.csv:3: ") });
  await bridgenet("attributes", "set", "fridge", "source=f1", "site=");
  expect((await api.ok("GET", "/v1/streams/fridge/attributes")).attributes).toEqual([{ source: "f2", site: "rome" }]);
});
