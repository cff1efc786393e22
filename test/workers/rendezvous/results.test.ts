import { describe, expect, test } from "vitest";
import { Bridgenet } from "../../../client/node.ts";
import { textOf } from "../../docs/markdown.ts";
import { eventually, token, useServer } from "../../support/server.ts";
import { T } from "../traffic.ts";

const api = useServer();
const at = (minutes) => new Date(T + minutes * 60_000).toISOString();
const as = (bearer) => ({ authorization: `Bearer ${bearer}` });
const issue = async (grant) => (await api.ok("POST", "/v1/tokens", grant)).token;
const get = (path, parameters, bearer = token) =>
  api.ok("GET", `/v1/queries/${path}?${new URLSearchParams(parameters)}`, undefined, as(bearer));

/** Sends one reading from Oslo and one from Rome in that minute, and closes it. */
async function minuteOf(stream, minute) {
  const readings = Object.entries({ oslo: 1, rome: 20 }).map(([site, temp]) => ({ site, temp, owner: "secret" }));
  await api.send(
    stream,
    readings.map((reading) => ({ ...reading, source: reading.site, time: at(minute) })),
  );
  await api.seal(stream, at(minute + 1));
}

async function given(name, sql) {
  await api.stream(`${name}_in`, { clock: "manual" });
  await api.query(name, sql);
  await minuteOf(`${name}_in`, 0);
}

describe("where", () => {
  test("picks rows of pages, tables and the latest result, within a token's own where", async () => {
    await given("sites", "SELECT site, AVG(temp) AS mean FROM sites_in GROUP BY site WINDOW 1m");
    const rome = { site: "rome", mean: 20 };
    const where = "mean > 5";
    expect((await get("sites/results", { where })).results).toMatchObject([{ rows: [rome], readingCount: 2 }]);
    expect(await get("sites/results", { where, format: "rows" })).toEqual([{ start: at(0), end: at(1), ...rome }]);
    expect((await get("sites/latest", { where })).rows).toEqual([rome]);

    const fenced = await issue({ queries: ["sites"], where: "site = 'oslo'" });
    expect(await get("sites/results", { where, format: "rows" }, fenced)).toEqual([]);
    expect((await get("sites/latest", { where: "mean > 5 OR TRUE" }, fenced)).rows).toEqual([
      { site: "oslo", mean: 1 },
    ]);

    const { queries } = new Bridgenet({ url: api.url, token });
    expect((await queries.latest("sites", { where })).rows).toEqual([rome]);
    expect((await queries.results("sites", { where, by: "end", from: at(1) }).next()).value.rows).toEqual([rome]);
  });

  test.each(["results?", "results?format=csv&", "latest?"])(
    "is 400 with its place if it is wrong, on %s",
    async (route) => {
      await api.query("empty", "SELECT COUNT(*) AS n FROM empty_in WINDOW 1m");
      expect(await api.request("GET", `/v1/queries/empty/${route}where=1 < m`)).toMatchObject({
        status: 400,
        body: { code: "sql_unknown_column", line: 1, column: 5 },
      });
    },
  );
});

describe("by=end", () => {
  test("makes the Grafana recipe, as printed, show a rolling query whose window is longer than the panel", async () => {
    await given("rooms", "SELECT site, AVG(temp) AS mean FROM rooms_in GROUP BY site WINDOW 24h EVERY 1m");
    await api.seal("rooms_in", at(3));
    const recipe = textOf("docs/operation.md").split("## Grafana")[1];
    const [, grant] = /with `(\{.*\})`/.exec(recipe);
    const [, url] = /\| URL \| `https:\/\/HOST(.*)` \|/.exec(recipe);
    const [, time] = /`(\w+)` as Time/.exec(recipe);
    const [from, to] = [T - 60 * 60_000, T + 3.5 * 60_000];
    const path = url.replace(/\$\{__timeFrom\}/, from).replace(/\$\{__timeTo\}/, to);
    const rows = await api.ok("GET", path, undefined, as(await issue(grant)));
    const points = rows.filter(({ site }) => site === "rome").map((row) => [row[time], row.mean]);
    expect(points).toEqual([1, 2, 3].map((minute) => [at(minute), 20]));
  });

  test("goes by each version's own window, a page at a time", async () => {
    const sql = (window) => `SELECT COUNT(*) AS n FROM lengths_in WINDOW ${window}`;
    await given("lengths", sql("1m"));
    await api.query("lengths", sql("3m EVERY 1m"), "none");
    for (const minute of [1, 2, 3]) await minuteOf("lengths_in", minute);
    await api.query("lengths", sql("2m"), "none");
    for (const minute of [4, 5]) await minuteOf("lengths_in", minute);
    const all = await api.results("lengths");
    expect(new Set(all.map(({ version }) => version)).size).toBe(3);
    const { queries } = new Bridgenet({ url: api.url, token });
    for (const [from, to] of [
      [1, 2],
      [1, 4],
      [3, 6],
      [4, 7],
      [6, 7],
    ]) {
      const found = [];
      for await (const result of queries.results("lengths", { by: "end", from: at(from), to: at(to), pageSize: 1 }))
        found.push(result);
      expect(found).toEqual(all.filter(({ end }) => end >= at(from) && end < at(to)));
      expect(found).not.toEqual([]);
    }
  });
});

describe("a token for a query", () => {
  const withOwner = (stream) => `SELECT site, LAST(owner) AS owner FROM ${stream} GROUP BY site WINDOW 1m`;
  const without = (stream) => `SELECT site, COUNT(*) AS n FROM ${stream} GROUP BY site WINDOW 1m`;

  /** All that the token can get of the query at once, as text. */
  async function everything(name, bearer) {
    const paths = [
      "latest",
      "latest?closed=true",
      "results",
      "results?by=end",
      "results?format=rows",
      "results?format=csv",
    ];
    const read = (path) =>
      fetch(`${api.url}/v1/queries/${name}/${path}`, { headers: { ...as(bearer), connection: "close" } });
    const replies = await Promise.all(paths.map(read));
    expect(replies.map(({ status }) => status)).toEqual(paths.map(() => 200));
    return (await Promise.all(replies.map((reply) => reply.text()))).join("\n");
  }

  test("gets nothing of earlier SQL, which the admin still does", async () => {
    await given("trimmed", withOwner("trimmed_in"));
    await api.query("trimmed", without("trimmed_in"), "none");
    const bearer = await issue({ queries: ["trimmed"] });
    const socket = await api.subscribe({ query: "trimmed", token: bearer });
    expect(await everything("trimmed", bearer)).not.toMatch(/owner|secret/);

    await minuteOf("trimmed_in", 1);
    expect(await everything("trimmed", bearer)).not.toMatch(/owner|secret/);
    expect(await get("trimmed/results", { limit: 1 }, bearer)).toMatchObject({ results: [{ version: 2 }], next: null });
    await eventually(() => expect(socket.results().at(-1)).toMatchObject({ version: 2, closed: true }));
    expect(JSON.stringify(socket.frames)).not.toMatch(/owner|secret/);
    expect(await everything("trimmed", token)).toContain("secret");
  });

  test("gets nothing of a deleted query that had the name, even by an old cursor", async () => {
    await given("reborn", withOwner("reborn_in"));
    const bearer = await issue({ queries: ["reborn"] });
    const old = await api.subscribe({ query: "reborn", token: bearer });
    await minuteOf("reborn_in", 1);
    await api.ok("DELETE", "/v1/queries/reborn");
    await api.query("reborn", without("reborn_in"));
    const resumed = await api.subscribe({ query: "reborn", token: bearer, cursor: old.frames[0].cursor });
    await minuteOf("reborn_in", 2);
    await eventually(() => expect(resumed.results().at(-1)).toMatchObject({ start: at(2), closed: true }));
    expect(JSON.stringify(resumed.frames) + (await everything("reborn", bearer))).not.toMatch(/owner|secret/);
    expect(resumed.gapsAndErrors()).toMatchObject([{ type: "gap" }]);
  });
});
