import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { restartableServer } from "../../support/cli.ts";
import { eventually, useServer } from "../../support/server.ts";
import { T } from "../traffic.ts";

/* Tests on the wall clock take seconds for minutes. Those in the simulator use the real lengths of time. */

const api = useServer();
const minute = 60_000;
const iso = (time) => new Date(time).toISOString();
const columns = "source, MAX(v) AS v, COUNT(*) AS n";

/** A stream, a query and an alert of one name. `told` gives the alert's messages, oldest first. */
async function alertOn(
  name,
  { select = columns, where = "", having = "", window = "1m", settings = { clock: "manual" }, ...rule },
) {
  const stream = `${name}.raw`;
  await api.stream(stream, { replicas: 0, ...settings });
  await api.query(name, `SELECT ${select} FROM "${stream}" ${where} GROUP BY source WINDOW ${window} ${having}`);
  await api.alert(name, { query: name, ...rule });
  const path = `/v1/alerts/${name}`;
  const { alerts: told } = await api.subscribe({ alert: name });
  let time = T;
  return {
    path,
    stream,
    told,
    story: () => told().map(({ state, group }) => `${state} ${group.source}`),
    status: () => api.ok("GET", path),
    send: (readings) => api.send(stream, readings),
    /** Closes a minute for each set of values by source. */
    async minutes(...values) {
      for (const bySource of values) {
        const readings = Object.entries(bySource).map(([source, v]) => ({ source, v, time }));
        if (readings.length > 0) await api.send(stream, readings);
        time += minute;
      }
      await api.seal(stream, time);
    },
  };
}

const onWall = { settings: { wait: "0s", epoch: "100ms" }, window: "1s" };

describe.concurrent("on the wall clock", () => {
  test("a sensor whose readings are always late fires its threshold, and its alert on no readings does not flap", async () => {
    const alert = await alertOn("late", { ...onWall, when: "v > 5" });
    await api.alert("late.none", { query: "late", when: "n = 0" });
    const none = await api.subscribe({ alert: "late.none" });
    const start = Math.ceil(Date.now() / 1000) * 1000;
    for (const [index, v] of [-18, -18, 8, 8, 8, 8, 8, 8].entries()) {
      await sleep(start + 1000 * index + 4000 - Date.now());
      await alert.send({ source: "freezer", v, time: start + 1000 * index });
    }
    await eventually(() => expect(alert.told()).toMatchObject([{ state: "firing", row: { v: 8 }, late: true }]));
    await eventually(() => expect(none.alerts()).toMatchObject([{ state: "firing", since: iso(start + 9000) }]));
  });

  test("a thaw in a backlog is told once, as late", async () => {
    const alert = await alertOn("backlog", { ...onWall, window: "200ms", when: "v > 5" });
    const start = Math.ceil(Date.now() / 1000) * 1000;
    await sleep(start + 6000 - Date.now());
    await alert.send({ source: "freezer", v: -18 });
    await eventually(async () => expect(await api.results("backlog")).toHaveLength(1));
    const backlog = Array.from({ length: 30 }, (_, index) => ({
      source: "freezer",
      v: index >= 10 && index < 20 ? 8 : -18,
      time: start + 200 * index,
    }));
    await alert.send(backlog);
    const thaw = { state: "firing", late: true, past: true, since: iso(start + 2200), time: iso(start + 4000) };
    await eventually(() => expect(alert.told()).toMatchObject([thaw]));
    expect(await alert.status()).toMatchObject({ firingCount: 0 });
    await alert.send([...backlog, { source: "freezer", v: 9, time: start + 3000 }, { source: "other", v: 9 }]);
    await eventually(() => expect(alert.story()).toEqual(["firing freezer", "firing other"]));
  });

  test("a group that is firing is told of again", async () => {
    const alert = await alertOn("reminded", { when: "v > 5", repeat: "1s" });
    await alert.minutes({ a: 9 });
    const reminder = { state: "firing", repeat: true, row: { v: 9 }, since: iso(T + minute) };
    await eventually(() => expect(alert.told().slice(1, 3)).toMatchObject([reminder, reminder]));
    await api.ok("DELETE", alert.path);
  });
});

test("time in which the server is down does not count as silence", async () => {
  const server = await restartableServer();
  await server.alert("quiet", { stream: "fleet", silent: "7s" });
  await server.send("fleet", [{ source: "alive" }, { source: "dead" }]);
  const sentAt = Date.now();
  await server.kill();
  await sleep(3000);
  await server.start();
  const { alerts } = await server.subscribe({ alert: "quiet" });
  await sleep(sentAt + 8000 - Date.now());
  await eventually(async () => {
    await server.send("fleet", { source: "alive" });
    await sleep(500);
    expect(alerts()).toMatchObject([{ state: "firing", group: { source: "dead" } }]);
  });
});

test("a door that reports only changes fires once it has been open for `for`", async () => {
  const alert = await alertOn("door", { when: "v = 1", for: "10m" });
  await alert.minutes({ front: 1 }, ...Array(39).fill({}), { front: 0 });
  await eventually(() =>
    expect(alert.told()).toMatchObject([
      { state: "firing", since: iso(T + minute), time: iso(T + 11 * minute) },
      { state: "resolved", time: iso(T + 41 * minute) },
    ]),
  );
});

test.each([
  ["having", { having: "HAVING MAX(v) > 30" }],
  ["where", { where: "WHERE v > 30" }],
])("under %s, a value that falls resolves, and a sensor that stops does not", async (name, filter) => {
  const alert = await alertOn(name, { ...filter, when: "MAX(v) > 30" });
  await alert.minutes({ falls: 35 }, { falls: 20, stops: 35 }, { falls: 20 });
  await eventually(() => expect(alert.story().sort()).toEqual(["firing falls", "firing stops", "resolved falls"]));
  expect((await alert.status()).firing).toEqual([{ source: "stops" }]);
});

test("a source that stops has a count of 0, until it is forgotten", async () => {
  const alert = await alertOn("none", { when: "n = 0" });
  await alert.minutes({ a: 1, b: 1 }, { a: 1 });
  const firing = { state: "firing", group: { source: "b" }, row: { source: "b", v: null, n: 0 } };
  await eventually(() => expect(alert.told()).toMatchObject([firing]));
  await api.ok("DELETE", `/v1/streams/${alert.stream}/sources/b`);
  await alert.minutes({ a: 1 }, { a: 1 });
  await eventually(() => expect(alert.told()).toMatchObject([firing, { state: "resolved", row: null }]));
  expect((await alert.status()).firingCount).toBe(0);
});

test("a group is forgotten by its columns or by its value, and a wrong one is refused", async () => {
  const alert = await alertOn("retired", { when: "v > 5" });
  const forget = (group) => api.request("DELETE", `${alert.path}/groups?${new URLSearchParams({ group })}`);
  await alert.minutes({ 7: 9, "a&b": 9, c: 9 });
  for (const group of ['{"source": 7}', "a&b"]) expect((await forget(group)).status).toBe(204);
  await eventually(() => expect(alert.story().slice(3)).toEqual(["resolved 7", "resolved a&b"]));
  expect((await forget('"c"')).status).toBe(204);
  expect((await forget("d")).body.code).toBe("group_not_found");
  for (const group of ["{}", '{"site": "c"}'])
    expect((await forget(group)).body).toMatchObject({
      code: "invalid_group",
      message: expect.stringContaining('{"source": …}'),
    });
});

test("with `clear` and a mute, only what is still different is told", async () => {
  const alert = await alertOn("muted", { when: "v > 5", clear: "v < 3" });
  const mute = (body) => api.ok("POST", `${alert.path}/mute`, body);
  expect((await mute({ for: "1h" })).muted).toMatchObject([{ group: null }]);
  await alert.minutes({ a: 9, b: 9 }, { a: 4, b: 2 });
  expect(await alert.status()).toMatchObject({ clear: "v < 3", firing: [{ source: "a" }], muted: [{ group: null }] });
  expect(alert.told()).toEqual([]);
  expect(await mute({ for: "0s" })).toEqual({ muted: [] });
  await eventually(() => expect(alert.story()).toEqual(["firing a"]));
});

describe("an alert says that it cannot see, and why:", () => {
  test("a misspelt field", async () => {
    const alert = await alertOn("misspelt", { when: "v > 5" });
    expect((await alert.status()).blind).toEqual(["Stream misspelt.raw has had no readings yet."]);
    await alert.minutes({ a: 1 });
    expect((await alert.status()).blind).toEqual([]);
    await alert.send({ source: "a", temp: 9, time: T + minute });
    await api.query("misspelt", 'SELECT source, MAX(tmep) AS v FROM "misspelt.raw" GROUP BY source WINDOW 1m');
    await alert.minutes({});
    const misspelt = expect.stringMatching(/field "tmep".*Did you mean temp/);
    expect((await alert.status()).blind).toEqual([misspelt, expect.stringContaining("NULL for every row")]);
    expect((await api.alert("second", { query: "misspelt", when: "v > 1" })).warnings).toEqual([misspelt]);
    const onSilence = await api.alert("third", { stream: alert.stream, silent: "1h", where: "tmep > 1" });
    expect(onSilence.warnings).toEqual([misspelt]);
  });

  test("a result that overflows", async () => {
    const alert = await alertOn("crowded", { when: "v > 5", settings: { clock: "manual", maxGroups: 1 } });
    await alert.minutes({ a: 1, b: 9 });
    expect(await alert.status()).toMatchObject({ overflow: true, blind: [expect.stringContaining("no room")] });
    const metrics = await fetch(`${api.url}/metrics`, { headers: { authorization: "Bearer test-token" } });
    expect(await metrics.text()).toContain('alert_blind{alert="crowded"} 1');
  });
});

test("a preview runs a saved rule, a change to it, or one that is not saved, and tells nobody", async () => {
  const alert = await alertOn("tried", { when: "v > 100" });
  await alert.minutes({ a: 9 }, { a: 6 }, { a: 1 });
  const preview = (name, body) => api.request("POST", `/v1/alerts/${name}/preview`, { from: iso(T), ...body });
  expect((await preview("tried", {})).body).toMatchObject({ changes: [], fired: 0, complete: true });
  const resolvedAt = async (...asked) => (await preview(...asked)).body.changes[1].time;
  expect(await resolvedAt("tried", { when: "v > 7" })).toBe(iso(T + 2 * minute));
  expect(await resolvedAt("new", { query: "tried", when: "v > 5" })).toBe(iso(T + 3 * minute));
  expect((await preview("new", { stream: alert.stream, silent: "30s" })).body).toMatchObject({ fired: 3, resolved: 2 });
  expect([(await preview("new", {})).status, (await preview("tried", { wehn: "" })).status]).toEqual([404, 400]);
  expect((await preview("new", { stream: "absent", silent: "1m" })).status).toBe(404);
  expect([alert.told(), (await api.request("GET", "/v1/alerts/new")).status]).toEqual([[], 404]);
});

test("a dead sensor's held value does not hide it, and sends no all-clear", async () => {
  const alert = await alertOn("held", { select: `${columns}, TIME_AVG(v) AS mean`, when: "mean > 5" });
  await api.alert("held.none", { query: "held", when: "n = 0" });
  await alert.send({ source: "dead", v: 1, time: T + minute - 1000 });
  await alert.minutes({ dead: 9, live: 9 }, { live: 1 });
  expect((await api.results("held"))[1].rows).toContainEqual({ source: "dead", v: null, n: 0, mean: 1 });
  await eventually(async () => {
    expect(alert.story().sort()).toEqual(["firing dead", "firing live", "resolved live"]);
    expect((await api.ok("GET", "/v1/alerts/held.none")).firing).toEqual([{ source: "dead" }]);
  });
});
