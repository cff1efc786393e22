import { expect, test } from "vitest";
import { WebSocketServer } from "ws";
import { eventually, useServer } from "../support/server.ts";
import { environmentFor, listen, run, start } from "./cli.ts";

const api = useServer();

async function watch(words) {
  const watching = start(["watch", ...words], { env: environmentFor(api) });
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
  const scripts = [
    [subscribed, { type: "novelty" }, result("a")],
    [{ type: "error", code: "overloaded", message: "Later." }],
    [subscribed, { type: "gap", cursor: "gap", reason: "Away too long." }, result("a"), result("b")],
  ];
  const cursors = [];
  const { server, url } = await listen();
  new WebSocketServer({ server }).on("connection", (socket) =>
    socket.on("message", (data) => {
      const { type, id, cursor } = JSON.parse(data);
      if (type === "ack" && cursor === "at-a" && cursors.length === 1) socket.close(4008);
      if (type !== "subscribe") return;
      for (const frame of scripts[cursors.push(cursor) - 1]) socket.send(JSON.stringify({ id, ...frame }));
    }),
  );

  const watching = start(["watch", "SELECT 1", "--json"], { env: environmentFor({ url }) });
  await eventually(() => expect(watching.values.map(({ start }) => start)).toEqual(["a", "b"]));
  expect(cursors).toEqual([undefined, "at-a", "at-a"]);
  watching.signalGroup("SIGINT");
  expect(await watching.ended).toMatchObject({ code: 0, stderr: expect.stringContaining("gap: Away too long.\n") });
});
