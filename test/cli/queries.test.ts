import { beforeAll, expect, test } from "vitest";
import { environmentFor, run, start } from "../support/cli.ts";
import { eventually, useServer } from "../support/server.ts";

const api = useServer();
const bridgenet = (...words) => run(words, { env: environmentFor(api) });
const queries = (...words) => bridgenet("queries", ...words);
const bySite = (aggregate) => `SELECT site, ${aggregate} FROM air GROUP BY site WINDOW 1m`;
const spread = "SELECT site, high - low AS spread\nFROM highs JOIN lows USING (site) WHERE high > 0";
const T = Date.UTC(2020, 0, 1);
let time = T;

async function nextMinute(site, ...values) {
  await api.send(
    "air",
    values.map((v) => ({ time, site, v })),
  );
  time += 60_000;
  await api.seal("air", time);
}

beforeAll(async () => {
  await api.stream("air", { clock: "manual" });
  await api.query("highs", bySite("MAX(v) AS high"));
  await api.query("lows", bySite("MIN(v) AS low"));
  await api.query("spreads", spread);
  await nextMinute("oslo", 1, 4);
  await nextMinute("\x1b[2Jrome", 2, 9);
});

test("a query is created, changed, shown, listed and deleted", async () => {
  const created = await queries("put", "typo", bySite("SUM(w)"));
  expect(created).toMatchObject({ code: 0, stdout: "", stderr: expect.stringMatching(/warning: .*w.*\n.*version 1/) });
  expect((await queries("put", "typo", spread, "--json")).values).toMatchObject([{ name: "typo", version: 2 }]);
  expect((await queries("typo")).stdout).toMatch(
    /^query +typo\nversion +2\nreads +highs,lows\ncreated .*\nbackfill .*\n\nSELECT .*\nFROM /,
  );
  expect((await queries()).stdout).toMatch(/^typo +2 +highs,lows +SELECT .* spread FROM highs/m);

  expect(await queries("delete", "lows")).toMatchObject({ code: 1, stderr: expect.stringContaining("spreads, typo") });
  expect((await queries("delete", "typo", "--json")).values).toEqual([{ name: "typo", deleted: true }]);
  expect((await queries("list", "--json")).values.map(({ name }) => name)).toEqual(["highs", "lows", "spreads"]);
});

test("results prints a range of history, and a sender's text stays text", async () => {
  expect((await queries("results", "spreads")).stdout.split("\n").slice(0, 3)).toEqual([
    "start                     end                       site           spread",
    "2020-01-01T00:00:00.000Z  2020-01-01T00:01:00.000Z  oslo                3",
    "2020-01-01T00:01:00.000Z  2020-01-01T00:02:00.000Z  \\u001b[2Jrome       7",
  ]);
  const range = ["--from", "2020-01-01T01:01:00+01:00", "--to", String(T + 120_000)];
  expect((await queries("results", "spreads", ...range, "--json")).values).toMatchObject([{ rows: [{ spread: 7 }] }]);
  expect(await queries("results", "spreads", "--from", "-6h")).toMatchObject({
    code: 0,
    stdout: "",
    stderr: expect.stringContaining("no closed rows"),
  });
});

test("results picks rows, selects by end, and points at a mistake in --where", async () => {
  const { values } = await queries(
    "results",
    "spreads",
    "--by",
    "end",
    "--to",
    String(T + 120_000),
    "--where",
    "spread > 5",
    "--json",
  );
  expect(values).toMatchObject([{ start: "2020-01-01T00:00:00.000Z", rows: [] }]);
  const { code, stderr } = await queries("results", "spreads", "--where", "sprad > 5");
  expect([code, stderr]).toEqual([1, expect.stringContaining("  sprad > 5\n  ^\n")]);
});

test("results fills the windows that a group lacks", async () => {
  const { values } = await queries("results", "highs", "--fill", "-1", "--where", "site = 'oslo'", "--json");
  expect(values.map(({ rows }) => rows[0].high)).toEqual([4, -1]);
});

test("explain draws the plan as a tree", async () => {
  const { stdout } = await queries("explain", "spreads");
  expect(stdout).toMatch(/^step +region.*\nspreads +\w+\n└─ join of \w+, \w+ .*\n {3}├─ .*\n {3}└─ .*\n\nplan /);
  expect(stdout).toMatch(/─ highs where .*> 0/);
  expect((await queries("explain", "highs")).stdout).toContain("└─ stream air");
  expect((await queries("explain", "highs", "--json")).values).toMatchObject([{ query: "highs", losers: [] }]);
});

test("watch follows a query over queries, and SQL over queries", async () => {
  const watchers = ["spreads", "SELECT MAX(spread) AS spread FROM spreads"].map((target) =>
    start(["watch", target, "--closed", "--json"], { env: environmentFor(api) }),
  );
  for (const watcher of watchers) await eventually(() => expect(watcher.stderr).toContain("Watching"));
  await nextMinute("bern", 10, 52);
  for (const watcher of watchers) await eventually(() => expect(watcher.values.at(-1).rows[0].spread).toBe(42));
});

test.each([
  [spread, "sprad > 1", "  sprad > 1\n  ^\n"],
  [spread.replace("- low", "- lwo"), "spread > 1", "  SELECT site, high - lwo AS spread\n                      ^\n"],
])("watch points at a mistake in a join or in its --where (%#)", async (sql, where, pointer) => {
  const { code, stderr } = await bridgenet("watch", sql, "--where", where);
  expect([code, stderr]).toEqual([1, expect.stringContaining(pointer)]);
});
