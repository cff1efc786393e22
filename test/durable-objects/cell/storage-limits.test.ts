import { expect, onTestFinished, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { operators } from "../../support/operators.ts";
import { closed, iso, minute, second, T, World } from "../../support/world.ts";

function lower(changes) {
  const before = Object.fromEntries(Object.keys(changes).map((name) => [name, limits[name]]));
  Object.assign(limits, changes);
  onTestFinished(() => void Object.assign(limits, before));
}

const many = (count, reading) => Array.from({ length: count }, (_, v) => ({ v, ...reading(v) }));

/** Sends 1,500 readings a minute until some are refused. */
async function fill(world) {
  const warnings = [];
  for (let sent = 0; sent < 40; sent++) {
    const readings = many(1500, () => ({ source: "a", time: T + sent * minute }));
    const outcome = await world.send(readings).catch((failure) => ({ failure }));
    if (outcome.failure) return { ...outcome, readings, sent, warnings };
    warnings.push(...(outcome.warnings ?? []));
    await world.until(T + (sent + 1) * minute);
  }
  throw new Error("Nothing was refused.");
}

test("while the bucket is down a leaf warns, then refuses and says why, and afterwards takes the rest", async () => {
  lower({ leafBytesMax: 300_000 });
  const world = await World.start();
  world.cluster.tunables.segmentBytes = 50_000;
  world.cluster.bucket.down = true;
  const { failure, readings, sent, warnings } = await fill(world);
  expect(failure).toMatchObject({ status: 503, code: "stream_full", message: expect.stringContaining("bucket") });
  expect(warnings[0]).toContain("bucket");
  expect(world.object("cell").store.bytes).toBeLessThan(1.3 * limits.leafBytesMax);

  world.cluster.bucket.down = false;
  await world.pass(minute);
  expect(await world.send(readings)).toMatchObject({ accepted: 1500 });
  await world.send(many(1500, () => ({ source: "a", time: T + (sent - 1) * minute })));
  await world.pass(2 * minute);
  expect((await world.rows()).map(({ n }) => n)).toEqual(Array(sent + 1).fill(1500));
});

test("on a manual clock a leaf frees its storage without a seal", async () => {
  lower({ leafBytesMax: 300_000 });
  const world = await World.start({ clock: "manual" });
  Object.assign(world.cluster.tunables, { segmentBytes: 50_000, identityMs: 2 * minute });
  await expect(fill(world)).rejects.toThrow("Nothing was refused.");
});

test("a key that too many sources share is refused, harms no other key, and frees itself", async () => {
  lower({ idempotencyKeyBytesMax: 8000 });
  const world = await World.start();
  const from = (source) => many(500, () => ({ source }));
  for (const source of ["a", "b"]) await world.send(from(source), "1");
  await expect(world.send(from("c"), "1")).rejects.toMatchObject({
    status: 503,
    message: expect.stringContaining("Idempotency-Key"),
  });
  expect(await world.send(from("c"), "c-1")).toMatchObject({ accepted: 500 });
  await world.pass(2 * limits.idempotencyMs);
  expect(await world.send(from("d"), "1")).toMatchObject({ accepted: 500 });
});

test("the receipts under a key that stays in use expire all the same", async () => {
  const world = await World.start();
  for (let period = 0; period < 3; period++) {
    await world.send({ source: `s${period}`, v: 1 }, "1");
    await world.pass(limits.idempotencyMs);
  }
  expect(await world.send({ source: "s2", v: 1 }, "1")).toMatchObject({ duplicate: 1 });
  expect(await world.send({ source: "s0", v: 2 }, "1")).toMatchObject({ accepted: 1 });
});

const bySource = "SELECT source, SUM(v) AS total FROM s GROUP BY source WINDOW 1m";
const fleet = (time) => many(300, (v) => ({ source: `sensor-${v}`, time }));

async function report(world, minutes) {
  for (let left = minutes; left > 0; left--) {
    await world.send(fleet(world.now));
    await world.pass(minute);
  }
  await world.pass(20 * second);
}

async function fillHistory({ replicas, ...sizes }) {
  lower(sizes);
  const world = await World.start({ sql: bySource, lateness: "1h", replicas });
  const socket = await world.subscribe();
  await report(world, 20);
  await world.send({ source: "straggler", time: T, v: 1 });
  await world.pass(minute);

  const [revised, whole, ...later] = await world.results();
  expect(revised).toMatchObject({ revision: 2, complete: false, flags: ["truncated"], rows: { length: 300 } });
  expect(whole).toMatchObject({ complete: true, flags: [], rows: { length: 300 } });
  expect(later.at(-1)).toMatchObject({ complete: false, flags: ["truncated"], rows: [], readingCount: 300 });
  expect(world.object("operator").store.bytes).toBeLessThan(1.2 * limits.operatorBytesMax);
  expect(closed(socket).filter(({ rows, complete }) => complete && rows.length >= 300)).toHaveLength(21);
  const warnings = async () => (await world.run(world.worker.query("q"))).warnings;
  expect(await warnings()).toEqual([
    expect.stringContaining(`from ${iso(T)} to ${iso(T + 20 * minute)}`),
    expect.stringContaining("100% full"),
  ]);

  await world.settings({ retention: "2m" });
  await report(world, 3);
  expect((await world.results()).at(-1)).toMatchObject({ complete: true, rows: { length: 300 } });
  expect(await warnings()).toEqual([]);
}

// The last whole result must end between the first limit and the middle of the two.
const smallHistory = { historyBytesMax: 50_000, operatorBytesMax: 56_000 };

test.each([
  { replicas: 0, ...smallHistory },
  { replicas: 1, historyBytesMax: 51_000, operatorBytesMax: 57_000 },
])(
  "a full history keeps what it has, flags what does not fit and warns, while live results go on whole: %o",
  fillHistory,
);

// A known shortfall: the records of replication count against the history's room.
test.fails("a replica takes none of a history's room", () => fillHistory({ replicas: 1, ...smallHistory }));

test("results that wait for a stalled input take bounded room, and a join that lacks their rows says so", async () => {
  lower({ operatorBytesMax: 100_000 });
  const world = await World.start({ sql: bySource, clock: "manual", retention: "30d" });
  await world.run(world.worker.putStream("t", { clock: "manual" }));
  await world.query("other", "SELECT source, COUNT(*) AS n FROM t GROUP BY source WINDOW 1m");
  await world.query("both", "SELECT q.source, total, n FROM q JOIN other USING (source)");
  const [{ store }] = operators(world).slice(-1);
  // The inputs keep no rows of their own, so that it is the join that fills.
  lower({ historyBytesMax: 1000 });
  for (let at = 0; at < 20; at++) {
    await world.send(fleet(T + at * minute));
    await world.run(world.worker.send("t", [{ source: "sensor-1", time: T + at * minute }]));
    await world.seal(T + (at + 1) * minute);
  }
  expect(store.bytes).toBeGreaterThan(limits.operatorBytesMax);
  expect(store.bytes).toBeLessThan(1.3 * limits.operatorBytesMax);

  const socket = await world.subscribe({ query: "both" });
  await world.run(world.worker.seal("t", T + 20 * minute));
  await world.pass(second);
  expect(
    closed(socket)
      .map(({ rows, flags }) => (flags.includes("truncated") ? "flagged" : rows.length))
      .join(),
  ).toMatch(/^(flagged,)*(1,)*(flagged,?)+$/);
  expect(closed(socket)).toHaveLength(20);
});
