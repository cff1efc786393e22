import { createServer } from "node:http";
import { text } from "node:stream/consumers";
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

test("an alert, a history and a query over queries go on while their region is cut", async () => {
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
  // An alert judges a window as it was first published, so the source goes on sending until a window has its reading.
  let sending = true;
  const sender = (async () => {
    for (; sending; await new Promise((resolve) => setTimeout(resolve, 1000)))
      await api.request("POST", "/v1/streams/cold/readings", { site: "oslo", v: 1 });
  })();
  await eventually(() => expect(story()).toEqual(["firing oslo", "resolved oslo"]));
  const [toldMs, readMs] = [Date.now() - cutAt, (await readAt) - cutAt];
  sending = false;
  await sender;
  expect((await column("cold.doubled", "twice")).slice(0, 2)).toEqual([18, 2]);
  expect((await placements()).map(({ region }) => region)).not.toContain("enam");

  await api.ok("PUT", "/dev/regions/enam", { down: false });
  await api.send("cold", { site: "rome", v: 9 });
  await eventually(() => expect(story()).toEqual(["firing oslo", "resolved oslo", "firing rome"]));
  expect(new Set(attempts.map(({ id }) => id)).size).toBe(3);
  console.log(`History was read ${readMs} ms after the cut, and the alert told of a change after ${toldMs} ms.`);
}, 240_000);
