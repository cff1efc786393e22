import { strictEqual } from "node:assert";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { printTable, quantile, verdict, whole } from "./harness/figures.ts";
import { type Server, startServer } from "./harness/targets.ts";

const groupCounts = [1000, 10_000];
const ratioMax = 12;
const minute = 60_000;
const start = Date.UTC(2026, 0, 1);
const probePauseMs = 100;
const baselineMs = 5000;
const giveUpMs = 10 * minute;

/** Fires many groups at once, with a webhook and a chat receiver, and times another query's results meanwhile. */
export async function timeAlertBursts(): Promise<void> {
  const rows = [
    [
      "groups",
      "alert",
      "chat messages",
      "webhooks",
      "all delivered",
      "own result",
      "other results: median",
      "p99",
      "most",
    ],
  ];
  const deliveredMs: number[] = [];
  for (const groups of groupCounts) {
    for (const alerting of [false, true]) {
      const { chats, webhooks, elapsedMs, ownMs, delaysMs } = await fire(groups, alerting);
      if (alerting) deliveredMs.push(elapsedMs);
      const delivery = alerting ? ["yes", whole(chats), whole(webhooks), `${whole(elapsedMs)} ms`] : ["no", "", "", ""];
      const delays = [ownMs, ...[0.5, 0.99, 1].map((share) => quantile(delaysMs, share))];
      rows.push([whole(groups), ...delivery, ...delays.map((ms) => `${whole(ms)} ms`)]);
    }
  }
  printTable("Groups that fire at once. A result is timed from the seal of its window until it has been read.", rows);
  const ratio = deliveredMs[1]! / deliveredMs[0]!;
  console.log(
    `  Ten times the groups take ${ratio.toFixed(1)} times as long. ${verdict(`At most ${ratioMax}`, ratio <= ratioMax)}`,
  );
}

async function fire(groups: number, alerting: boolean) {
  const receiver = await startReceiver();
  const server = await startServer({});
  try {
    const [fleet, other] = [await startQuery(server, "fleet"), await startQuery(server, "other")];
    const notify = [{ url: `${receiver.url}/hook` }, { format: "slack", url: `${receiver.url}/chat` }];
    if (alerting)
      await server.call("PUT", "/v1/alerts/warm", JSON.stringify({ query: "fleet", when: "most > 0", notify }));
    // Warms the code up, and lets the replicas be made.
    await fleet.send(groups, -1);
    await fleet.close();
    for (let count = 0; count < 20; count++) await probe(other);

    await fleet.send(groups, 1);
    const startedAt = performance.now();
    const own = fleet.close();
    const { seen } = receiver;
    const isOver = () =>
      alerting ? seen.ids.size === groups && seen.told >= groups : performance.now() - startedAt > baselineMs;
    const delaysMs: number[] = [];
    while (!isOver() && performance.now() - startedAt < giveUpMs) delaysMs.push(await probe(other));
    if (alerting)
      strictEqual(
        `${seen.ids.size} ${seen.told}`,
        `${groups} ${groups}`,
        "A receiver was not told of each group once.",
      );
    return { ...seen, elapsedMs: seen.lastAt - startedAt, ownMs: await own, delaysMs };
  } finally {
    await server.stop();
    receiver.stop();
  }
}

async function probe(query: Awaited<ReturnType<typeof startQuery>>): Promise<number> {
  await query.send(1, 0);
  const delayMs = await query.close();
  await sleep(probePauseMs);
  return delayMs;
}

/** A query over a stream of its own, whose windows are closed one by one. */
async function startQuery({ call }: Server, name: string) {
  const stream = `/v1/streams/${name}_raw`;
  await call("PUT", stream, JSON.stringify({ clock: "manual" }));
  const sql = `SELECT site, MAX(v) AS most FROM ${name}_raw GROUP BY site WINDOW 1m`;
  await call("PUT", `/v1/queries/${name}`, JSON.stringify({ sql }));
  let time = start;
  return {
    async send(groups: number, v: number) {
      const readings = Array.from({ length: groups }, (_, site) => ({ time, site: `site-${site}`, v }));
      await call("POST", `${stream}/readings`, JSON.stringify(readings));
    },
    /** Returns how long the window's result took. */
    async close(): Promise<number> {
      const [startedAt, from] = [performance.now(), time];
      time += minute;
      // A seal is answered only once alerts have judged its windows, which is after their results can be read.
      const sealed = call("POST", `${stream}/seal`, JSON.stringify({ through: time }));
      const isThere = async () => (await call("GET", `/v1/queries/${name}/results?from=${from}`)).includes('"rows"');
      while (!(await isThere())) await sleep(2);
      const delayMs = performance.now() - startedAt;
      await sealed;
      return delayMs;
    },
  };
}

async function startReceiver() {
  /** `told` is the number of changes that the chat messages have counted. */
  const seen = { ids: new Set<unknown>(), webhooks: 0, chats: 0, told: 0, lastAt: 0 };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    if (request.url === "/hook") {
      seen.webhooks++;
      seen.ids.add(request.headers["webhook-id"]);
    } else {
      seen.chats++;
      seen.told += Number(/^warm: ([\d,]+) firing/.exec(JSON.parse(body).text)?.[1]?.replaceAll(",", "") ?? 1);
    }
    seen.lastAt = performance.now();
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, seen, stop: () => server.close().closeAllConnections() };
}
