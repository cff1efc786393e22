import { expect, test } from "vitest";
import { alerting, bySite } from "../../support/alerting.ts";
import { iso, minute, T, World } from "../../support/world.ts";

const counts = "SELECT site, COUNT(*) AS n, AVG(v) AS mean FROM s GROUP BY site WINDOW 1m";
const minutes = [
  { oslo: 9, rome: 1 },
  { oslo: 9 },
  { oslo: 4, rome: 9 },
  {},
  { oslo: 1 },
  { oslo: 9, rome: 1 },
  { oslo: 1 },
];
const bySiteAndTime = (changes) =>
  changes.toSorted((left, right) => (left.group.site ?? "").localeCompare(right.group.site));

test.each([
  [counts, { when: "mean > 5", for: "1m" }],
  [counts, { when: "mean > 5", clear: "mean < 3" }],
  [counts, { when: "n = 0" }],
  ["SELECT COUNT(*) AS n FROM s WINDOW 2m EVERY 1m", { when: "n < 3" }],
  [`${bySite} HAVING mean > 5`, { when: "mean > 5" }],
  [bySite.replace("GROUP", "WHERE v > 5 GROUP"), { when: "mean > 5" }],
  [bySite, { query: "d", when: "mean > 5" }],
])("a preview lists what the alert told: %s, %j", async (sql, given) => {
  const rule = { query: "q", ...given };
  const world = await alerting({ query: "q", when: "FALSE" }, { sql, clock: "manual", replicas: 0 });
  if (rule.query === "d") await world.query("d", "SELECT * FROM q WHERE mean > 5");
  await world.put(rule);
  await world.send(
    minutes.flatMap((values, index) =>
      Object.entries(values).map(([site, v]) => ({ site, v, time: T + index * minute })),
    ),
  );
  await world.seal(T + 9 * minute);
  await world.pass(1000);
  const preview = await world.run(world.worker.previewAlert({ ...rule }, { from: T - minute }));
  expect(preview.changes.length).toBeGreaterThan(1);
  expect(bySiteAndTime(preview.changes).map((change) => ({ ...change, alert: "a" }))).toEqual(
    bySiteAndTime(world.changes()),
  );
  expect(preview).toMatchObject({
    truncated: false,
    complete: true,
    warnings: [],
    firingCount: (await world.status()).firingCount,
  });
});

test("a preview reads stored readings from before its query, within its range, and counts reminders", async () => {
  const world = await World.start({ sql: "" });
  await world.send([9, 1, 9, 9, 9, 9, 1, 9].map((v, index) => ({ site: "oslo", v, time: T + (index - 10) * minute })));
  await world.query("q", bySite, "none");
  const rule = { query: "q", when: "mean > 5", repeat: "90s" };
  expect(await world.run(world.worker.previewAlert(rule, { from: T - 9 * minute, to: T - 3 * minute }))).toMatchObject({
    changes: [
      { state: "firing", time: iso(T - 7 * minute) },
      { state: "resolved", time: iso(T - 3 * minute) },
    ],
    repeated: 2,
  });
});

test("a preview on silence finds the gaps in the stored readings of the sources that it watches", async () => {
  const world = await World.start({ sql: "" });
  const at = (source, kind, agos) => agos.map((ago) => ({ source, kind, time: T - ago * minute }));
  await world.send([...at("a", 1, [30, 26, 20, 16, 12, 8, 4]), ...at("b", 1, [30, 27]), ...at("c", 2, [30])]);
  const { changes, firingCount } = await world.run(
    world.worker.previewAlert({ stream: "s", silent: "5m", where: "kind = 1" }),
  );
  expect(changes.map(({ state, group, time }) => [state, group.source, (T - Date.parse(time)) / minute])).toEqual([
    ["firing", "b", 22],
    ["firing", "a", 21],
    ["resolved", "a", 20],
  ]);
  expect(firingCount).toBe(1);
});
