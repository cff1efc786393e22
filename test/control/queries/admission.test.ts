import { describe, expect, onTestFinished, test } from "vitest";
import { changeDirectory } from "../../../cluster/directory/client.ts";
import { listAlerts } from "../../../control/alerts/alerts.ts";
import { withQuery } from "../../../control/queries/admission.ts";
import { listQueries } from "../../../control/queries/queries.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { methodNamed } from "../../../sim/platform/methods.ts";
import { operators } from "../../support/operators.ts";
import { hour, minute, World } from "../../support/world.ts";

const count = (from) => `SELECT COUNT(*) AS n FROM ${from} WINDOW 1m`;
const names = ["a", "b", "c", "d", "e", "f", "g", "h"];

/** Lowers a limit, so that a test need not make hundreds of things first. */
function lower(limit, value) {
  const usual = limits[limit];
  limits[limit] = value;
  onTestFinished(() => {
    limits[limit] = usual;
  });
}

/** Makes a request for each name at once. Returns the names of those that were granted. */
async function race(world, request, code = "too_many") {
  const outcomes = await world.run(Promise.allSettled(names.map(request)));
  for (const { reason } of outcomes) if (reason) expect(reason).toMatchObject({ code });
  await world.pass(minute);
  return names.filter((_, index) => outcomes[index].status === "fulfilled");
}

const listed = async (world, list) => (await world.run(list(world.cluster.worker()))).map(({ name }) => name);

describe("requests at once reach a limit, and those that are refused leave nothing:", () => {
  test.each([
    ["queries of a stream", "queriesPerStreamMax", 4, count("s")],
    ["readers of a query", "readersMax", 3, "SELECT n FROM q"],
  ])("%s", async (_, limit, value, sql) => {
    lower(limit, value);
    const world = await World.start();
    const granted = await race(world, (name) => world.worker.putQuery(name, sql));
    expect(granted).toHaveLength(3);
    expect(await listed(world, listQueries)).toEqual([...granted, "q"]);
    expect(operators(world)).toHaveLength(4);
  });

  test("streams of a deployment", async () => {
    lower("namesMax", 4);
    const world = await World.start({ sql: null });
    const granted = await race(world, (name) => world.worker.putStream(name, {}));
    expect(granted).toHaveLength(3);
    await world.pass(hour);
    const copies = world.cluster.objects.filter(({ role, store }) => role === "directory" && store.size > 0);
    expect(copies).toHaveLength(3 * 4);
  });

  test("alerts of a query", async () => {
    lower("alertsPerQueryMax", 3);
    const world = await World.start();
    const granted = await race(world, (name) => world.worker.putAlert(name, { query: "q", when: "n > 0" }));
    expect(granted).toHaveLength(3);
    expect(await listed(world, listAlerts)).toEqual(granted);
    expect(operators(world)).toHaveLength(4);
  });
});

describe("a refused change leaves the old one running:", () => {
  test("SQL that moves to a full stream, which keeps its version and its open window", async () => {
    const world = await World.start({ sql: "" });
    for (const name of names) await world.query(name, count("s"));
    await world.run(world.worker.putStream("t", {}));
    await world.send({ v: 1 });
    lower("queriesPerStreamMax", 3);
    const granted = await race(world, (name) => world.worker.putQuery(name, count("t")));
    expect(granted).toHaveLength(3);
    await world.pass(minute);
    for (const name of names.filter((each) => !granted.includes(each))) {
      expect(await world.run(world.worker.query(name))).toMatchObject({ entry: { version: 1 }, warnings: [] });
      expect(await world.results(name)).toMatchObject([{ rows: [{ n: 1 }], flags: [] }]);
    }
  });

  test("SQL whose room is taken all the same, as after a reservation has lapsed", async () => {
    lower("queriesPerStreamMax", 1);
    const world = await World.start();
    const { incarnation } = (await world.run(world.worker.putStream("t", {}))).directory;
    let held = false;
    world.cluster.tamper = ({ role, envelope }) => {
      if (role !== "operator" || envelope.method !== methodNamed("configure")) return undefined;
      held = true;
      return "request";
    };
    const change = world.worker.putQuery("q", count("t")).catch((error) => error);
    while (!held) await world.pass(10);
    const other = { id: "other", name: "other", version: 1, sql: count("t"), createdAt: 0, operator: null };
    await world.run(changeDirectory(world.cluster.worker(), incarnation, (current) => withQuery(current, other)));
    world.cluster.tamper = () => undefined;
    expect(await world.run(change)).toMatchObject({ code: "too_many" });
    await world.send({ v: 7 });
    await world.pass(2 * minute);
    expect(await world.rows()).toEqual([{ n: 1, total: 7 }]);
    expect(await world.run(world.worker.query("q"))).toMatchObject({ entry: { stream: { name: "s" } }, warnings: [] });
  });

  test("SQL that moves to a query with all its readers", async () => {
    const world = await World.start();
    await world.query("full", "SELECT 0 AS n, COUNT(*) AS m FROM s WINDOW 1m");
    for (const name of names) await world.query(name, "SELECT n FROM q");
    lower("readersMax", 3);
    const granted = await race(world, (name) => world.worker.putQuery(name, "SELECT n FROM full"));
    expect(granted).toHaveLength(3);
    await world.send({ v: 1 });
    await world.pass(2 * minute);
    for (const name of names) expect(await world.rows(name)).toEqual([{ n: granted.includes(name) ? 0 : 1 }]);
  });

  test("an alert that moves to a query with all its alerts", async () => {
    const world = await World.start();
    await world.query("full", count("s"));
    for (const name of names) await world.run(world.worker.putAlert(name, { query: "q", when: "n > 0" }));
    lower("alertsPerQueryMax", 3);
    const granted = await race(world, (name) => world.worker.putAlert(name, { query: "full", when: "n > 5" }));
    expect(granted).toHaveLength(3);
    await world.send({ v: 1 });
    await world.pass(2 * minute);
    for (const name of names)
      expect((await world.run(world.worker.alert(name))).firingCount).toBe(granted.includes(name) ? 0 : 1);
  });
});

test("a query that is refused creates no stream, and takes none's name", async () => {
  const world = await World.start();
  await world.query("b", "SELECT SUM(n) AS n FROM a WINDOW 1m");
  lower("queriesPerStreamMax", 2);
  const outcomes = await world.run(
    Promise.allSettled([world.worker.putQuery("first", count("s")), world.worker.putQuery("a", count("s"))]),
  );
  expect(outcomes.map(({ status }) => status)).toEqual(["fulfilled", "rejected"]);
  expect(await world.run(world.worker.directory("a"))).toMatchObject({ queries: [{ name: "b" }] });
  limits.queriesPerStreamMax = 0;
  await expect(world.query("c", count("unheard"))).rejects.toMatchObject({ code: "too_many" });
  await expect(world.run(world.worker.directory("unheard"))).rejects.toMatchObject({ status: 404 });
});
