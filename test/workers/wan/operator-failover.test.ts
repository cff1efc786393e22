import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { eventually, useServer } from "../../support/server.ts";

const api = useServer({ wan: true });

/** A receiver of webhooks on loopback, which notes each attempt. */
async function receiver() {
  const attempts = [];
  const server = createServer(async (request, response) => {
    attempts.push({ id: request.headers["webhook-id"], ...JSON.parse(await text(request)) });
    response.end();
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close());
  return { attempts, url: `http://127.0.0.1:${server.address().port}/` };
}

test("an alert, a history and a query over queries go on while their region is cut, and nothing fires for the cut", async () => {
  const { attempts, url } = await receiver();
  const queries = ["cold.mean", "cold.doubled"];
  await api.stream("cold", { region: "enam", wait: "1s" });
  await api.query("cold.mean", "SELECT site, AVG(v) AS mean FROM cold GROUP BY site WINDOW 2s");
  await api.query("cold.doubled", 'SELECT site, 2 * mean AS twice FROM "cold.mean"');
  await api.alert("thawing", { query: "cold.doubled", when: "twice > 10", webhook: url });
  const story = () => attempts.map(({ state, group }) => `${state} ${group.site}`);
  const column = async (query, name) => (await api.results(query)).flatMap(({ rows }) => rows.map((row) => row[name]));
  const placements = () =>
    Promise.all(queries.map(async (query) => (await api.ok("GET", `/v1/queries/${query}/explain`)).placement));

  await api.stream("pulse", { region: "enam", wait: "1s" });
  await api.query("beats", "SELECT COUNT(*) AS n FROM pulse WINDOW 2s");
  const beats = await api.subscribe({ query: "beats", region: "oc" });
  // The pulse has a reading for every second, however long a write takes.
  let beating = true;
  const pulse = (async () => {
    for (let time = Date.now(); beating; time += 1000) {
      await sleep(Math.max(0, time - Date.now()));
      await eventually(() => api.send("pulse", { time }));
    }
  })();
  await api.alert("stopped", { query: "beats", when: "COUNT(*) = 0" });
  const stops = await api.subscribe({ alert: "stopped", region: "oc" });

  await api.send("cold", { site: "oslo", v: 9 });
  await eventually(() => expect(story()).toEqual(["firing oslo"]));
  const replicated = { region: "enam", replicas: [expect.any(String)] };
  await eventually(async () => expect(await placements()).toMatchObject([replicated, replicated]));
  await eventually(async () => expect((await api.ok("GET", "/v1/alerts/thawing")).undelivered).toBe(0));

  await api.ok("PUT", "/dev/regions/enam", { down: true });
  const cutAt = Date.now();
  const readAt = column("cold.mean", "mean").then((means) => {
    expect(means[0]).toBe(9);
    return Date.now();
  });
  await api.send("cold", [
    { site: "oslo", v: 1 },
    { site: "rome", v: 9 },
  ]);
  await eventually(() => expect(story()).toEqual(["firing oslo", "firing rome"]));
  const [toldMs, readMs] = [Date.now() - cutAt, (await readAt) - cutAt];
  const waiting = { reason: expect.stringContaining("may lack readings") };
  for (const name of ["thawing", "stopped"])
    await eventually(async () => expect((await api.ok("GET", `/v1/alerts/${name}`)).waiting).toMatchObject(waiting));
  expect((await column("cold.doubled", "twice")).slice(0, 2)).toEqual([18, 2]);
  expect((await placements()).map(({ region }) => region)).not.toContain("enam");

  await api.ok("PUT", "/dev/regions/enam", { down: false });
  await eventually(() => expect(story()).toEqual(["firing oslo", "firing rome", "resolved oslo"]));
  await eventually(async () => expect((await api.ok("GET", "/v1/alerts/stopped")).waiting).toBeNull());
  beating = false;
  await pulse;
  const lacking = beats.results().filter(({ closed, complete, rows }) => closed && !complete && rows[0].n === 0);
  expect(lacking.length).toBeGreaterThan(0);
  expect(stops.alerts().filter(({ time }) => lacking.some(({ end }) => end === time))).toEqual([]);
  expect(new Set(attempts.map(({ id }) => id)).size).toBe(3);
  console.log(`History was read ${readMs} ms after the cut, and the alert told of a change after ${toldMs} ms.`);
}, 240_000);
