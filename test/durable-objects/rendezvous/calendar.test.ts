import { expect, test } from "vitest";
import { closed, hour, iso, minute, T, World } from "../../support/world.ts";

const hoursOf = ({ start, end }) => (Date.parse(end) - Date.parse(start)) / hour;

test.each([
  ["2026-03-28T23:00Z", 23],
  ["2026-10-24T22:00Z", 25],
])("on the wall clock, the day from %s closes after %i hours, and alerts count it as a day", async (from, hours) => {
  const [start, end] = [Date.parse(from), Date.parse(from) + hours * hour];
  const world = await World.start({ sql: "", timezone: "Europe/Oslo", replicas: 0 });
  await world.until(start - 26 * hour);
  await world.query("q", "SELECT COUNT(*) AS n FROM s WINDOW 1d");
  await world.run(world.worker.putAlert("a", { query: "q", when: "n > 0", for: "1d" }));
  for (const time of [start - minute, start, end - minute]) {
    await world.until(time);
    await world.send({ v: 1 });
  }
  const socket = await world.subscribe();
  expect(await world.run(world.worker.latest("q"))).toMatchObject({ start: iso(start), closed: false });
  await world.until(end + minute);
  expect(closed(socket).at(-1)).toMatchObject({ start: iso(start), end: iso(end), rows: [{ n: 2 }] });

  await world.until(end + 49 * hour);
  await world.send({ v: 2, time: end - 1 });
  await world.pass(20 * minute);
  expect(closed(socket).map(hoursOf).slice(-4)).toEqual([hours, 24, 24, hours]);
  expect((await world.results()).at(-1)).toMatchObject({ revision: 2, complete: true, rows: [{ n: 3 }] });
  const { changes } = await world.run(world.worker.alertHistory("a"));
  expect(changes.reverse()).toMatchObject([
    { state: "firing", since: iso(start), time: iso(end) },
    { state: "resolved", time: iso(end + 24 * hour) },
  ]);
});

test("an alert on months finds a short one absent, and counts `for` in local days", async () => {
  const sql = "SELECT COUNT(*) AS n FROM s WINDOW 1mo TIME ZONE 'Europe/Oslo'";
  const world = await World.start({ sql, replicas: 0 });
  await world.run(world.worker.putAlert("a", { query: "q", when: "n = 0", for: "31d" }));
  await world.send({ v: 1 });
  await world.until(T + 100 * 24 * hour);
  expect((await world.run(world.worker.alertHistory("a"))).changes).toMatchObject([
    { state: "firing", since: "2026-02-28T23:00:00.000Z", time: "2026-03-31T22:00:00.000Z" },
  ]);
});

/** Each case has a clock change at `at`. The plain twin counts the readings between each result's own bounds. */
test.each([
  ["7d EVERY 1d", "America/Santiago", "2025-09-07T04:00Z", 6 * hour],
  ["40d EVERY 1d", "Europe/Oslo", "2025-10-26T01:00Z", 6 * hour],
  ["1d", "Pacific/Apia", "2011-12-30T10:00Z", 6 * hour],
  ["3mo EVERY 1mo", "Europe/Oslo", "2025-03-30T01:00Z", 48 * hour],
  ["1h", "Australia/Lord_Howe", "2025-10-04T15:30Z", 10 * minute],
  ["3h EVERY 2h", "Europe/Oslo", "2025-03-30T01:00Z", 10 * minute],
  ["73h EVERY 2h", "Europe/Oslo", "2025-03-30T01:00Z", 10 * minute],
  ["73h EVERY 2h", "Europe/Oslo", "2025-10-26T01:00Z", 10 * minute],
])("WINDOW %s in %s counts each reading once: live, backfilled and asked", async (window, timezone, at, stepMs) => {
  const sql = `SELECT COUNT(*) AS n FROM s WINDOW ${window}`;
  const world = await World.start({ sql, timezone, clock: "manual", replicas: 0 });
  const times = Array.from({ length: 60 }, (_, index) => Date.parse(at) + (index - 30) * stepMs);
  await world.send(times.map((time) => ({ time })));
  await world.seal(times.at(-1) + 100 * 24 * hour);
  await world.query("later", sql, "all");
  await world.pass(5 * minute);
  const summaryOf = (results) => results.map(({ start, end, rows }) => [start, end, rows[0].n]);
  const live = summaryOf(await world.results());
  const within = (start, end) => times.filter((time) => iso(time) >= start && iso(time) < end).length;
  expect(live.length).toBeGreaterThan(5);
  expect(live).toEqual(live.map(([start, end]) => [start, end, within(start, end)]));
  expect(summaryOf(await world.results("later"))).toEqual(live);
  expect(summaryOf(await world.run(world.worker.ask(sql)))).toEqual(live);
});
