import { expect, test } from "vitest";
import { clientOf } from "../../client/support.ts";
import { environmentFor, start } from "../../support/cli.ts";
import { eventually, useServer } from "../../support/server.ts";
import { listenTo } from "./event-source.ts";

const api = useServer();
const T = Date.UTC(2026, 0, 1);
const range = (count) => [...Array(count).keys()];

test("Server-Sent Events give stored readings, a query's history and an aggregate's windows, then live ones", async () => {
  const sql = "SELECT SUM(v) AS total FROM meter WINDOW 1m";
  await api.stream("meter", { clock: "manual" });
  await api.query("totals", sql);
  const minute = async (v) => {
    await api.send("meter", { time: T + 60_000 * v, v });
    await api.seal("meter", T + 60_000 * (v + 1));
  };
  for (const v of [1, 2, 3]) await minute(v);
  const interests = [{ sql: "SELECT v FROM meter" }, { query: "totals" }, { sql }];
  const listeners = await Promise.all(
    interests.map((interest) => listenTo(api.subscribeUrl({ ...interest, from: "2026-01-01T00:02:00Z" }))),
  );
  const story = ({ frames }) =>
    frames.flatMap(({ type, readings, result }) =>
      type === "result" ? (result.closed ? result.rows[0].total : []) : (readings?.map(({ v }) => v) ?? type),
    );
  await eventually(() => expect(listeners.map(story)).toEqual(Array(3).fill(["subscribed", 2, 3, "live"])));
  await minute(4);
  await eventually(() => expect(listeners.map(story)).toEqual(Array(3).fill(["subscribed", 2, 3, "live", 4])));
  expect(await api.request("GET", "/v1/subscribe?query=totals&from=soon")).toMatchObject({ status: 400 });
});

test("the client goes on in the middle of the past when its socket is lost", async () => {
  await api.send(
    "bulky",
    range(100).map((n) => ({ n, time: T + n, bulk: "x".repeat(60_000) })),
  );
  const client = clientOf(api);
  const { dial } = client;
  const sockets = [];
  client.dial = (...parameters) => sockets[sockets.push(dial(...parameters)) - 1];
  const seen = [];
  for await (const message of client.subscribe({ sql: "SELECT * FROM bulky", from: new Date(T) })) {
    if (seen.length === 1) {
      sockets[0].terminate();
      await api.send("bulky", { n: 100 });
    }
    seen.push(...(message.readings?.map(({ n }) => n) ?? [message.type]));
    if (seen.includes("live") && seen.includes(100)) break;
  }
  expect(seen.filter(Number.isInteger)).toEqual(range(101));
  expect(seen.filter((each) => !Number.isInteger(each))).toEqual(["subscribed", "subscribed", "live"]);
});

test("bridgenet watch --from, with a token that has only `history`", async () => {
  await api.send("door", [{ v: 0, time: Date.now() - 7_200_000 }, { v: 1 }]);
  const { token } = await api.ok("POST", "/v1/tokens", { history: ["door"] });
  const env = { ...environmentFor(api), BRIDGENET_TOKEN: token };
  const watching = start(["watch", "door", "--from", "-1h", "--count", "2", "--json"], { env });
  await eventually(() => expect(watching.stderr).toContain("Caught up"));
  await api.send("door", { v: 2 });
  expect(await watching.ended).toMatchObject({ code: 0, values: [{ v: 1 }, { v: 2 }] });
});
