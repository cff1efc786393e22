import { expect, test } from "vitest";
import { ackEveryCharacters } from "../../client/subscribe/subscription.ts";
import { environmentFor, restartableServer, run, start } from "../support/cli.ts";
import { scriptedSockets } from "../support/fixtures.ts";
import { eventually, useServer } from "../support/server.ts";

const api = useServer();

async function watch(words, server = api) {
  const watching = start(["watch", ...words], { env: environmentFor(server) });
  await eventually(() => expect(watching.stderr).toContain("Watching"));
  return watching;
}

test("a stream's readings, a line each, up to --count", async () => {
  await api.stream("raw");
  const watching = await watch(["raw", "--where", "v > 1", "--count", "2", "--json"]);
  await api.send("raw", [{ v: 1 }, { v: 2 }, { v: 3 }, { v: 4 }]);
  expect(await watching.ended).toMatchObject({ code: 0, values: [{ v: 2 }, { v: 3 }] });
});

test("a named query's closed results as a table, in which a sender's text is harmless", async () => {
  await api.stream("rooms", { clock: "manual" });
  await api.query("means", "SELECT source, AVG(v) AS mean FROM rooms GROUP BY source WINDOW 1m");
  const watching = await watch(["means", "--where", "mean > 0", "--closed"]);
  const sources = ["\x1b[2J\n\u202e", "冷凍庫", "cold"];
  await api.send(
    "rooms",
    sources.map((source, index) => ({ source, time: 1, v: 4 / 3 - index })),
  );
  await api.seal("rooms", 60_000);
  await eventually(() =>
    expect(watching.stdout.split("\n")).toEqual([
      "1970-01-01T00:00:00.000Z to 1970-01-01T00:01:00.000Z  closed, 3 readings",
      "  source              mean",
      "  \\u001b[2J\\n\\u202e   1.33",
      "  冷凍庫             0.333",
      "",
      "",
    ]),
  );
  await api.ok("DELETE", "/v1/queries/means");
  expect(await watching.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("has been deleted") });
});

test("a mistake in --where is shown in it, and not in the SQL", async () => {
  const words = ["watch", "SELECT COUNT(*) AS n FROM raw WINDOW 1m", "--where", "n > > 1"];
  const { code, stderr } = await run(words, { env: environmentFor(api) });
  expect([code, stderr.split("\n").slice(1)]).toEqual([1, ["  n > > 1", "      ^", ""]]);
});

test("it acknowledges, outlasts a closed socket and an overload, resumes from its cursor and reports the gap", async () => {
  const result = (start) => ({ type: "result", cursor: `at-${start}`, result: { start, closed: true, revision: 1 } });
  const subscribed = { type: "subscribed", cursor: "begun", warnings: [] };
  const server = await scriptedSockets([
    [subscribed, { type: "novelty", bulk: "x".repeat(ackEveryCharacters) }, result("a")],
    [{ type: "error", code: "overloaded", message: "Later." }],
    [subscribed, { type: "gap", cursor: "gap", reason: "Away too long." }, result("b")],
  ]);

  const watching = start(["watch", "SELECT 1", "--json"], { env: environmentFor(server) });
  await eventually(() => expect(server.received("ack")).toMatchObject([{ cursor: "at-a" }]));
  server.sockets[0].close(4008);
  await eventually(() => expect(watching.values.map(({ start }) => start)).toEqual(["a", "b"]));
  expect(server.received("subscribe").map(({ cursor }) => cursor)).toEqual([undefined, "at-a", "at-a"]);
  expect(server.paths).toEqual(["", "?cursor=at-a", "?cursor=at-a"].map((search) => `/v1/subscribe${search}`));
  watching.signalGroup("SIGINT");
  expect(await watching.ended).toMatchObject({ code: 0, stderr: expect.stringContaining("gap: Away too long.\n") });
});

test("across a crash it prints each reading and closed result once, those that came while it was away too", async () => {
  const server = await restartableServer();
  await server.stream("meter", { clock: "manual" });
  await server.query("totals", "SELECT SUM(v) AS v FROM meter WINDOW 1m");
  const watchers = await Promise.all(["meter", "totals"].map((name) => watch([name, "--closed", "--json"], server)));
  const minute = async (v) => {
    await server.send("meter", { time: 60 * v, v });
    await server.seal("meter", 60_000 * (v + 1));
  };
  const printed = (values) =>
    eventually(() => {
      expect(watchers[0].values.map(({ v }) => v)).toEqual(values);
      expect(watchers[1].values.map(({ rows }) => rows[0].v)).toEqual(values);
    });
  await minute(1);
  await printed([1]);

  for (const watcher of watchers) watcher.signalGroup("SIGSTOP");
  try {
    await server.kill();
    await server.start();
    await minute(2);
    await minute(3);
  } finally {
    for (const watcher of watchers) watcher.signalGroup("SIGCONT");
  }
  await printed([1, 2, 3]);
  await minute(4);
  await printed([1, 2, 3, 4]);
  for (const { stderr } of watchers) expect(stderr).not.toContain("gap");
});
