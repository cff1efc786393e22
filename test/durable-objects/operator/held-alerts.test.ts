import { expect, test } from "vitest";
import { alerting } from "../../support/alerting.ts";
import { iso, minute, T, World } from "../../support/world.ts";

const columns = "source, TIME_AVG(v) AS mean, COUNT(*) AS n";
const held = `SELECT ${columns} FROM s GROUP BY source WINDOW 1m`;

const send = (world, at, bySource) =>
  world.send(Object.entries(bySource).map(([source, v]) => ({ source, v, time: T + at * minute })));
const summaryOf = (changes) =>
  changes.map(({ state, group, time }) => [state, ...Object.values(group), (Date.parse(time) - T) / minute].join(" "));

/** `dead` is warm, cools just before its first window ends, and is never heard again. Its value holds all the same. */
async function warmThenDead(world, live = true) {
  for (let at = 0; live && at < 6; at++) await send(world, at, { live: 1 });
  await send(world, 0, { dead: 9 });
  await send(world, 0.99, { dead: 1 });
  await world.seal(T + 6 * minute);
  await world.pass(1000);
}

async function expectTold(world, rule, told) {
  expect(summaryOf(world.changes())).toEqual(told);
  const preview = await world.run(world.worker.previewAlert(rule, { from: T }));
  expect(summaryOf(preview.changes)).toEqual(told);
}

async function alertingOn(rule, sql, derived = {}) {
  const world = await alerting({ query: "q", when: "FALSE" }, { sql, clock: "manual", replicas: 0 });
  for (const [name, text] of Object.entries(derived)) await world.query(name, text);
  await world.put(rule);
  return world;
}

test.each([
  ["n = 0 fires", held, { when: "n = 0" }, ["firing dead 2"]],
  ["there is no all-clear", held, { when: "mean > 5" }, ["firing dead 1"]],
  ["for runs on", held, { when: "mean > 5", for: "3m" }, ["firing dead 4"]],
  ["missing is followed", held, { when: "mean > 5", missing: "resolve" }, ["firing dead 1", "resolved dead 2"]],
  ["a held value fires nothing", held, { when: "mean < 5 AND source = 'dead'" }, []],
  ["HAVING sends no all-clear", `${held} HAVING mean > 5`, { when: "mean > 5" }, ["firing dead 1"]],
  ["WHERE changes nothing", held.replace("GROUP", "WHERE v > 0 GROUP"), { when: "mean > 5" }, ["firing dead 1"]],
])("a row of held values is absent: %s", async (_, sql, given, told) => {
  const rule = { query: "q", ...given };
  const world = await alertingOn(rule, sql);
  await warmThenDead(world);
  await expectTold(world, rule, told);
});

test("a result of nothing but held values sends no all-clear, and the next reading does", async () => {
  const rule = { query: "q", when: "mean > 5" };
  const world = await alertingOn(rule, "SELECT TIME_AVG(v) AS mean FROM s WINDOW 1m");
  await warmThenDead(world, false);
  expect((await world.results()).at(-1)).toMatchObject({ readingCount: 0, rows: [{ mean: 1 }] });
  await send(world, 6, { dead: 1 });
  await world.seal(T + 7 * minute);
  await world.pass(1000);
  await expectTold(world, rule, ["firing 1", "resolved 7"]);
});

test.each([
  ["SELECT source AS id, mean FROM q", "mean > 5", ["firing dead 1"]],
  ["SELECT source, MAX(mean) AS mean FROM q GROUP BY source WINDOW 2m", "mean > 5", ["firing dead 2"]],
  ["SELECT source, SUM(n) AS n FROM q GROUP BY source WINDOW 2m", "n = 0", ["firing dead 4"]],
  // The other input has readings in every window, but they say nothing of what the condition reads.
  ["SELECT q.source, mean, total FROM q CROSS JOIN everything", "mean > 5", ["firing dead 1"]],
  [
    "SELECT q.source, mean, total FROM q CROSS JOIN everything",
    "mean > 2 * total",
    ["firing dead 1", "resolved dead 2"],
  ],
])("through %s, when %s", async (d, when, told) => {
  const rule = { query: "d", when };
  const world = await alertingOn(rule, held, { everything: "SELECT COUNT(*) AS total FROM s WINDOW 1m", d });
  await warmThenDead(world);
  await expectTold(world, rule, told);
});

test("a group that has been forgotten is not brought back by its held value", async () => {
  const world = await alertingOn({ query: "q", when: "n = 0" }, held);
  await warmThenDead(world);
  await world.run(world.worker.forgetGroup("a", { source: "dead" }));
  await send(world, 6, { live: 1 });
  await send(world, 7, { live: 1 });
  await world.seal(T + 8 * minute);
  await world.pass(1000);
  expect(world.story()).toEqual(["firing dead", "resolved dead"]);
});

test.each([
  ["q", `SELECT ${columns} FROM s WHERE v > 0 GROUP BY source WINDOW 10m`],
  ["d", held],
])("readings from before an alert on %s was made are not taken for held values", async (query, sql) => {
  const world = await World.start({ sql, replicas: 0 });
  await world.query("d", "SELECT source, SUM(n) AS n, MAX(mean) AS mean FROM q GROUP BY source WINDOW 10m");
  await world.until(T + 11 * minute);
  await world.send({ source: "early", v: 1 });
  await world.until(T + 15 * minute);
  await world.run(world.worker.putAlert("a", { query, when: "n = 0 OR mean > 5" }));
  await world.until(T + 31 * minute);
  const { changes } = await world.run(world.worker.alertHistory("a"));
  expect(changes).toMatchObject([{ state: "firing", since: iso(T + 30 * minute) }]);
});
