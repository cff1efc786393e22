import { expect, test } from "vitest";
import { token, useServer } from "../../support/server.ts";
import { T } from "../traffic.ts";

const api = useServer();
const at = (minutes) => new Date(T + minutes * 60_000).toISOString();
const span = (minute) => `${at(minute)},${at(minute + 1)}`;

function read(query, parameters, bearer = token) {
  const headers = { authorization: `Bearer ${bearer}`, connection: "close" };
  return fetch(`${api.url}/v1/queries/${query}/results?${parameters}`, { headers });
}
const lines = async (query, more = "", bearer?) =>
  (await (await read(query, `format=csv${more}`, bearer)).text()).split("\r\n").slice(0, -1);
const rows = async (query) => (await read(query, "format=rows")).json();

/** A stream `name_in`, and a query `name` over it that has closed its first minute. */
async function given(name, select, rest, readings, settings = {}) {
  await api.stream(`${name}_in`, { clock: "manual", ...settings });
  await api.query(name, `SELECT ${select} FROM ${name}_in ${rest} WINDOW 1m`);
  await api.send(
    `${name}_in`,
    readings.map((reading) => ({ source: "a", time: at(0), ...reading })),
  );
  await api.seal(`${name}_in`, at(1));
}

test("a range is one table, whatever the limit, and an empty one still has its header", async () => {
  const readings = [
    { site: "oslo", v: -1.5 },
    { site: "rome" },
    { site: "oslo", v: 2, time: at(1) },
    { site: "oslo", v: 3, time: at(2) },
  ];
  await given("plain", "site, MAX(v) AS most", "GROUP BY site", readings);
  await api.seal("plain_in", at(3));
  const header = "start,end,site,most";
  expect(await lines("plain", `&limit=1&to=${at(2)}`)).toEqual([
    header,
    `${span(0)},oslo,-1.5`,
    `${span(0)},rome,`,
    `${span(1)},oslo,2`,
  ]);
  expect((await rows("plain"))[1]).toEqual({ start: at(0), end: at(1), site: "rome", most: null });
  expect(await lines("plain", `&from=${at(9)}`)).toEqual([header]);
  expect(await (await read("plain", `format=rows&from=${at(9)}`)).json()).toEqual([]);
  expect((await read("plain", "format=csv")).headers.get("content-type")).toBe("text/csv; charset=utf-8");
  const { next } = await api.ok("GET", "/v1/queries/plain/results?limit=1");
  expect((await read("plain", `format=csv&after=${next}`)).status).toBe(400);
  expect((await read("absent", "format=csv")).status).toBe(404);
});

test("hostile values and names stay text", async () => {
  const cells = [
    ["=1+1", "'=1+1"],
    ["+1", "'+1"],
    ["-1", "'-1"],
    ["@SUM(A1)", "'@SUM(A1)"],
    ["\t=1", `"'\t=1"`],
    ["\r=1", `"'\r=1"`],
    [" =1", "' =1"],
    ["a;=1", '"a;=1"'],
    ['say "hi",\nthen', '"say ""hi"",\nthen"'],
    ["", '""'],
    ["<img src=x>", "<img src=x>"],
    ["__proto__", "__proto__"],
    ["Tromsø", "Tromsø"],
  ];
  const select = 'n AS "=n", LAST(t) AS "__proto__", COUNT(*) AS "constructor", MIN(-n) AS "1"';
  await given(
    "hostile",
    select,
    "GROUP BY n",
    cells.map(([t], index) => ({ n: index + 1, t })),
  );
  expect(await lines("hostile")).toEqual([
    "start,end,'=n,__proto__,constructor,1",
    ...cells.map(([, cell], index) => `${span(0)},${index + 1},${cell},1,${-index - 1}`),
  ]);
  expect(await (await read("hostile", "format=rows")).text()).toContain(
    `[{"start":"${at(0)}","end":"${at(1)}","=n":1,"__proto__":"=1+1","constructor":1,"1":-1},`,
  );
});

test("a column named like one of the table's own gains an underscore, and a list is JSON", async () => {
  const select = 'MIN(v) AS "start", MAX(v) AS "end", COUNT(*) AS end_, ARRAY_AGG(DISTINCT v) AS seen';
  await given("clash", select, "", [{ v: 1 }, { v: 2 }]);
  expect(await lines("clash")).toEqual(["start,end,start_,end__,end_,seen", `${span(0)},1,2,2,"[1,2]"`]);
  expect(await rows("clash")).toEqual([{ start: at(0), end: at(1), start_: 1, end__: 2, end_: 2, seen: [1, 2] }]);
});

test("the columns of an earlier version follow the current ones", async () => {
  await given("changed", "MIN(v) AS least, COUNT(*) AS n", "", [{ v: 1 }]);
  await api.query("changed", "SELECT COUNT(*) AS n, MAX(v) AS most FROM changed_in WINDOW 1m", "none");
  await api.send("changed_in", { v: 5, time: at(1) });
  await api.seal("changed_in", at(2));
  expect(await lines("changed")).toEqual(["start,end,n,most,least", `${span(0)},1,,1`, `${span(1)},1,5,`]);
});

test("the groups past the limit are a marked row, which a token with a where does not see", async () => {
  const readings = ["a", "b", "c", "d"].map((site) => ({ site }));
  await given("many", "site, COUNT(*) AS n", "GROUP BY site", readings, { maxGroups: 2 });
  const overflow = 'true,"[""overflow""]"';
  expect(await lines("many")).toEqual([
    "start,end,site,n,other,complete,flags",
    `${span(0)},a,1,false,${overflow}`,
    `${span(0)},b,1,false,${overflow}`,
    `${span(0)},,2,true,${overflow}`,
  ]);
  const issue = async (where) => (await api.ok("POST", "/v1/tokens", { queries: ["many"], where })).token;
  expect(await lines("many", "", await issue("site = 'b'"))).toEqual([
    "start,end,site,n,complete,flags",
    `${span(0)},b,1,${overflow}`,
  ]);
  expect((await read("many", "format=csv", await issue("floor = 2"))).status).toBe(403);
});
