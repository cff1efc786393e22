import { describe, expect, test } from "vitest";
import { hostIn } from "../../../core/protocol/names.ts";
import { minute, second, World } from "../../support/world.ts";

/* The stream `s` lives in oc, which holds no copy of the catalog, and so do the operators of `q`, `d` and `a`. */

const count = "SELECT COUNT(*) AS n FROM s WINDOW 10s";
const sum = "SELECT SUM(v) AS n FROM s WINDOW 10s";
const silence = { stream: "s", silent: "20s", webhook: "http://receiver.test/" };
const unavailable = { status: 503 };

async function start(settings = {}) {
  const world = await World.start({ region: "oc", sql: count, ...settings });
  world.cluster.spreadOverTheWorld();
  await world.run(world.worker.putQuery("d", "SELECT n FROM q", "oc"));
  await world.run(world.worker.putAlert("a", silence));
  const webhooks = [];
  world.cluster.receiver = ({ body }) => webhooks.push(JSON.parse(body)) && 200;
  const { unreachable } = world.cluster;
  return Object.assign(world, { webhooks, cut: (host) => unreachable.add(host), heal: () => unreachable.clear() });
}

const inspect = (world, name) => world.run(world.worker.query(name));

async function rowsAfterOneReading(world, query) {
  await world.send({ source: "one", v: 7 });
  await world.pass(minute);
  return world.rows(query);
}

describe("while a region is down", () => {
  test("a change that needs one of its operators is refused if that has no replica, and changes nothing", async () => {
    const world = await start({ replicas: 0 });
    const { worker } = world;
    world.cut("oc");
    for (const change of [
      () => worker.putQuery("q", sum),
      () => worker.putQuery("d", "SELECT n + 1 AS n FROM q"),
      () => worker.putQuery("new", "SELECT n FROM q"),
      () => worker.deleteQuery("d"),
      () => worker.putAlert("a", { ...silence, silent: "1d" }),
      () => worker.putAlert("new", { query: "q", when: "n > 0" }),
      () => worker.deleteAlert("a"),
    ])
      await expect(world.run(change())).rejects.toMatchObject(unavailable);
    expect((await inspect(world, "d")).warnings).toEqual([expect.stringContaining("out of reach")]);
    world.heal();
    await world.pass(minute);

    for (const name of ["q", "d"])
      expect(await inspect(world, name)).toMatchObject({ entry: { version: 1 }, warnings: [] });
    await expect(inspect(world, "new")).rejects.toMatchObject({ status: 404 });
    await expect(world.run(worker.alert("new"))).rejects.toMatchObject({ status: 404 });
    expect(await rowsAfterOneReading(world, "d")).toEqual([{ n: 1 }]);
    expect((await world.run(worker.alert("a"))).firing).toEqual([{ source: "one" }]);
  });

  test("a new query on one of its streams is made elsewhere", async () => {
    const world = await start();
    world.cut("oc");
    expect(hostIn((await world.query("new", sum)).entry.operator)).not.toBe("oc");
    expect(await rowsAfterOneReading(world, "new")).toEqual([{ n: 7 }]);
  });

  test("a new alert on one of its streams is made elsewhere", async () => {
    const world = await start();
    world.cut("oc");
    await world.run(world.worker.putAlert("new", silence));
    await world.send({ source: "one" });
    await world.pass(minute);
    expect(world.webhooks).toMatchObject([{ alert: "new", state: "firing" }]);
  });

  test("a query over queries is not placed there, though that is nearest to who asks", async () => {
    const world = await start();
    await rowsAfterOneReading(world, "q");
    // Its rows are wider than its input's, which draws it to its reader.
    const sql = "SELECT n, n AS once_again, n AS and_once_more FROM q";
    const place = async (name) =>
      hostIn((await world.run(world.worker.putQuery(name, sql, "apac", "none"))).entry.operator);
    expect(await place("before")).toBe("apac");
    world.cut("apac");
    expect(await place("new")).not.toBe("apac");
    expect(await rowsAfterOneReading(world, "new")).toMatchObject([{ n: 1 }]);
  });
});

describe("a change that was interrupted is finished by a look at it:", () => {
  async function interrupt(world, method, change) {
    const mend = world.lose("request", method);
    await expect(world.run(change())).rejects.toMatchObject(unavailable);
    return mend;
  }

  test.each([
    ["a new query", "new", sum],
    ["new SQL", "q", sum],
    ["a new query over queries", "new", "SELECT 7 * n AS n FROM q"],
    ["new SQL over queries", "d", "SELECT 7 * n AS n FROM q"],
  ])("%s", async (_, name, sql) => {
    const world = await start();
    const mend = await interrupt(world, "configure", () => world.worker.putQuery(name, sql));
    expect((await inspect(world, name)).warnings).toEqual([expect.stringContaining("no results for now")]);
    mend();
    expect(await inspect(world, name)).toMatchObject({ entry: { sql }, warnings: [] });
    await world.pass(20 * second);
    expect(await rowsAfterOneReading(world, name)).toEqual([{ n: 7 }]);
  });

  test("a new rule", async () => {
    const world = await start();
    (await interrupt(world, "configure", () => world.worker.putAlert("a", { ...silence, silent: "1d" })))();
    await world.run(world.worker.alert("a"));
    await rowsAfterOneReading(world, "q");
    expect(world.webhooks).toEqual([]);
  });

  test("the deletion of an alert, which is not said to be gone while it can fire", async () => {
    const world = await start();
    const mend = await interrupt(world, "erase", () => world.worker.deleteAlert("a"));
    await expect(world.run(world.worker.alert("a"))).rejects.toMatchObject(unavailable);
    mend();
    await expect(world.run(world.worker.alert("a"))).rejects.toMatchObject({ status: 404 });
    await rowsAfterOneReading(world, "q");
    expect(world.webhooks).toEqual([]);
  });

  test("the deletion of a query", async () => {
    const world = await start();
    const { operator } = (await inspect(world, "d")).entry;
    const stored = () => world.cluster.objects.find(({ name }) => name === operator).store.size;
    (await interrupt(world, "erase", () => world.worker.deleteQuery("d")))();
    expect(stored()).toBeGreaterThan(0);
    await expect(inspect(world, "d")).rejects.toMatchObject({ status: 404 });
    expect(stored()).toBe(0);
  });
});
