import { once } from "node:events";
import { expect, test } from "vitest";
import { ackEveryCharacters } from "../../client/subscribe/subscription.ts";
import { restartableServer } from "../support/cli.ts";
import { listen, scriptedSockets } from "../support/fixtures.ts";
import { eventually, useServer } from "../support/server.ts";
import { all, clientOf, record } from "./support.ts";

const api = useServer();
const subscribed = { type: "subscribed", cursor: "begun", warnings: [] };

test("a query's rows that meet a condition, and an alert's changes, until an abort", async () => {
  const controller = new AbortController();
  const client = clientOf(api, { signal: controller.signal });
  await client.streams.put("fridge", { clock: "manual" });
  await client.queries.put("warmest", "SELECT source, MAX(temp) AS temp FROM fridge GROUP BY source WINDOW 1m");
  await client.alerts.put("thawing", { query: "warmest", when: "temp > 0" });
  const results = await record(client.subscribe({ query: "warmest", where: "source = 'a'" }));
  const alerts = await record(client.subscribe({ alert: "thawing" }));
  await client.send("fridge", "source,time,temp\na,1,-20\nb,1,4");
  await client.streams.seal("fridge", 60_000);
  await eventually(() => {
    expect(results.messages.at(-1).result).toMatchObject({ closed: true, rows: [{ source: "a", temp: -20 }] });
    expect(alerts.of("alert")).toMatchObject([{ state: "firing", group: { source: "b" } }]);
  });
  controller.abort();
  await Promise.all([results.ended, alerts.ended]);
});

test("another subscription goes on from a message's cursor, well past what may go unacknowledged", async () => {
  const client = clientOf(api);
  const interest = { sql: "SELECT n, bulk FROM bulky" };
  let cursor;
  for await ({ cursor } of client.subscribe(interest)) break;
  const writer = client.writer("bulky");
  for (let n = 0; n < 120; n++) writer.write({ n, bulk: "x".repeat(50_000) });
  await writer.close();
  const subscription = client.subscribe(interest, { cursor });
  const { readings } = await record(subscription);
  await eventually(() => expect(readings().map(({ n }) => n)).toEqual([...Array(120).keys()]));
  subscription.close();
});

test("what trying again cannot mend is thrown", async () => {
  const sql = "SELECT * FROM fridge";
  const absent = await listen();
  await once(absent.server.close(), "close");
  await expect(all(clientOf(absent).subscribe({ sql }))).rejects.toMatchObject({ code: "unreachable" });
  await expect(all(clientOf(api, { token: "wrong" }).subscribe({ sql }))).rejects.toMatchObject({ status: 401 });
  await expect(all(clientOf(api).subscribe({ sql: "SELECT FROM" }))).rejects.toMatchObject({ line: 1, column: 8 });
});

test("an unknown region is thrown, and a lost handshake in a known one is tried again", async () => {
  const interest = { sql: "SELECT * FROM fridge" };
  const refused = clientOf(api).subscribe(interest, { region: "europe", onState: () => refused.close() });
  await expect(all(refused)).rejects.toMatchObject({ status: 400, message: expect.stringContaining("region") });

  const client = clientOf(api);
  const absent = await listen();
  await once(absent.server.close(), "close");
  const { dial } = client;
  let dials = 0;
  client.dial = (url, ...rest) => dial(dials++ === 0 ? absent.url : url, ...rest);
  const subscription = client.subscribe(interest, { region: "weur" });
  expect([(await record(subscription)).messages[0].type, dials]).toEqual(["subscribed", 2]);
  subscription.close();
});

test("a message is acknowledged only when the next is asked for, and break closes the socket", async () => {
  const bulky = (cursor) => ({ type: "readings", cursor, readings: ["x".repeat(ackEveryCharacters)] });
  const server = await scriptedSockets([[subscribed, bulky("a"), { type: "novelty" }, bulky("b"), bulky("c")]]);
  const subscription = clientOf(server).subscribe({ query: "q" });
  const seen = [];
  for await (const { cursor } of subscription) {
    seen.push(cursor);
    if (cursor !== "b") continue;
    await eventually(() => expect(server.received("ack")).not.toEqual([]));
    break;
  }
  await eventually(() => expect(server.sockets[0].readyState).toBe(3));
  expect(seen).toEqual(["begun", "a", "b"]);
  expect(server.received("ack")).toMatchObject([{ cursor: "a" }]);
  expect(subscription.state).toBe("closed");
});

test("a socket that answers no ping is replaced, and a gap is told", async () => {
  const server = await scriptedSockets([[subscribed], ...Array(9).fill([subscribed, { type: "gap", cursor: "g" }])]);
  const states = [];
  const options = { pingMs: 200, onState: (state) => states.push(state) };
  for await (const { type } of clientOf(server).subscribe({ query: "q" }, options)) if (type === "gap") break;
  expect(server.received("ping")).not.toEqual([]);
  expect(server.received("subscribe").at(-1).cursor).toBe("begun");
  expect(states.slice(-4)).toEqual(["live", "reconnecting", "live", "closed"]);
});

test("across kill -9, each reading that is written is counted and delivered once", async () => {
  const server = await restartableServer();
  const client = clientOf(server);
  const subscription = client.subscribe({ sql: "SELECT n FROM crash" });
  const { readings, of } = await record(subscription);
  const writer = client.writer("crash", { batchMax: 10, delayMs: 5 });
  let written = 0;
  // They have no times, so only the writer's keys tell a resend from a new reading.
  const timer = setInterval(() => writer.pending < 200 && writer.write({ n: written++ }), 2);
  try {
    await eventually(() => expect(readings().length).toBeGreaterThan(50));
    await server.kill();
    await eventually(() => expect(subscription.state).toBe("reconnecting"));
    const writtenBefore = written;
    await server.start();
    await eventually(() => expect(readings().length).toBeGreaterThan(writtenBefore + 50));
  } finally {
    clearInterval(timer);
  }
  const { accepted, duplicate } = await writer.close();
  await eventually(() => expect(readings().map(({ n }) => n)).toEqual([...Array(written).keys()]));
  expect([accepted + duplicate, (await client.streams.get("crash")).counters.accepted]).toEqual([written, written]);
  expect([of("gap"), subscription.state]).toEqual([[], "live"]);
  subscription.close();
});
