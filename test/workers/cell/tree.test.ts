import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { environmentFor, run } from "../../support/cli.ts";
import { eventually, useServer } from "../../support/server.ts";

const api = useServer();
const treeOf = (stream) => api.ok("GET", `/v1/streams/${stream}/tree`);
const leavesOf = async (stream) => (await treeOf(stream)).cells.filter(({ kind }) => kind === "leaf");

async function everySource(stream, search = "") {
  const sources = [];
  for (let after = ""; after !== null; ) {
    const page = await api.ok("GET", `/v1/streams/${stream}/sources?after=${after}${search}`);
    sources.push(...page.sources);
    after = page.next;
  }
  return sources;
}

test("the tree grows and shrinks with its load, and every reading counts once", async () => {
  await api.stream("tide", { epoch: "100ms", cellCapacity: 200, wait: "0s" });
  await api.query("tide.q", "SELECT COUNT(*) AS n FROM tide WINDOW 1s");
  const requests = [];
  const fleet = () =>
    Array.from({ length: 100 }, (_, source) => ({ source, time: Date.now(), round: requests.length }));
  while ((await leavesOf("tide")).length < 4) {
    requests.push(fleet());
    expect(await api.send("tide", requests.at(-1))).toMatchObject({ accepted: 100 });
    await sleep(50);
  }
  for (const readings of requests.slice(0, 5))
    expect(await api.send("tide", readings)).toMatchObject({ duplicate: 100 });

  const { rendezvous, cells, events } = await treeOf("tide");
  expect(cells.reduce((slots, cell) => slots + cell.slots, 0)).toBe(9 * 1024);
  expect(cells[0]).toEqual({
    id: "cell-1",
    parent: rendezvous.id,
    region: "enam",
    kind: "leaf",
    load: expect.any(Number),
    slots: expect.any(Number),
    replicas: [{ id: expect.stringMatching(/^cell-\d+$/), region: "wnam" }],
    deposed: false,
    overload: null,
  });
  expect(events[0]).toMatchObject({
    type: "split",
    cell: "cell-1",
    // Cell ids are not consecutive, because replicas take theirs from the same series.
    reason: expect.stringMatching(new RegExp(`^Its load .* to ${cells[1].id}\\.$`)),
  });
  const listed = await everySource("tide", "&limit=7");
  expect(listed.map(({ id }) => id)).toEqual(Array.from({ length: 100 }, (_, source) => String(source)).sort());
  expect(new Set(listed.map(({ cell }) => cell)).size).toBeGreaterThan(1);
  const { stdout } = await run(["tree", "tide"], { env: environmentFor(api) });
  expect(stdout).toMatch(/rendezvous +root[\s\S]*├─ cell-1 +leaf +enam +\d+%[\s\S]*split cell-1: Its load/);

  await eventually(async () => expect(await leavesOf("tide")).toHaveLength(1));
  expect((await treeOf("tide")).events.at(-1).type).toBe("merge");
  expect(await api.send("tide", requests.at(-1))).toMatchObject({ duplicate: 100 });
  expect((await api.results("tide.q")).reduce((count, { rows }) => count + rows[0].n, 0)).toBe(100 * requests.length);
  expect(new Set((await everySource("tide")).map(({ counts }) => counts.accepted))).toEqual(new Set([requests.length]));
});

test("one source that no split can help is told when to retry, and the tree says why", async () => {
  await api.stream("loud", { epoch: "100ms", cellCapacity: 10 });
  let accepted = 0;
  let reply;
  do {
    reply = await api.request("POST", "/v1/streams/loud/readings", Array(100).fill({ source: "siren" }));
    accepted += reply.body.accepted ?? 0;
  } while (reply.status === 200);
  expect([reply.status, reply.body.code, Number(reply.headers.get("retry-after")) > 0]).toEqual([
    429,
    "overloaded",
    true,
  ]);
  expect(await leavesOf("loud")).toMatchObject([{ overload: expect.stringContaining("one source") }]);
  expect((await api.ok("GET", "/v1/streams/loud")).counters.accepted).toBe(accepted);
});

describe("sources", () => {
  const odd = "a/b ?#%é";
  const pathOf = (stream, id) => `/v1/streams/${stream}/sources/${encodeURIComponent(id)}`;

  test("each has its counts, newest reading and last problem, over all regions", async () => {
    const time = Date.now();
    await api.send("known", [
      { source: odd, time, v: 2 },
      { source: odd, time: time - 1, v: 1 },
      { source: odd, time: 5 },
    ]);
    await api.send("known", [
      { source: odd, time, v: 2 },
      { source: "broken", time: "soon" },
    ]);
    await api.ok("POST", "/v1/streams/known/readings?region=oc", { source: odd, time: time - 2, v: 0 });
    expect(await api.ok("GET", pathOf("known", odd))).toEqual({
      id: odd,
      lastSeen: expect.stringMatching(/Z$/),
      lastReading: { source: odd, time: new Date(time).toISOString(), v: 2 },
      counts: { accepted: 3, duplicate: 1, late: 0, rejected: 1 },
      lastProblem: { time: expect.any(String), code: "unset_clock", message: expect.stringContaining("unset") },
      cell: "cell-1",
    });
    expect((await everySource("known", "&limit=1")).map(({ id }) => id)).toEqual([odd, "broken"]);
    expect(await everySource("known", "&silent=1h")).toMatchObject([
      { id: "broken", lastSeen: null, lastProblem: { code: "bad_time" } },
    ]);
    expect(await everySource("known", "&silent=0s")).toHaveLength(2);
    for (const search of ["silent=soon", "limit=0", "after=x"]) {
      expect((await api.request("GET", `/v1/streams/known/sources?${search}`)).status).toBe(400);
    }
  });

  test("one that is forgotten is gone from the list, and its readings are still known", async () => {
    const readings = ["kept", odd].map((source) => ({ source, time: Date.now() }));
    await api.send("forgetful", readings);
    const sources = (...words) => run(["sources", "forgetful", ...words], { env: environmentFor(api) });
    expect(await sources(odd, "--forget")).toMatchObject({ code: 0 });
    expect(await sources("--json")).toMatchObject({ values: [{ id: "kept" }] });
    expect((await sources()).stdout).toMatch(/^source +last seen.*\nkept +\w+ ago +1 /);
    for (const method of ["GET", "DELETE"])
      expect((await api.request(method, pathOf("forgetful", odd))).status).toBe(404);
    expect(await api.send("forgetful", readings)).toMatchObject({ duplicate: 2 });
  });
});
