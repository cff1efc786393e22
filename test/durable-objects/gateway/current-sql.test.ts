import { expect, test } from "vitest";
import { closed, minute, second, World } from "../../support/world.ts";

const [earlier, current] = ["SELECT LAST(owner) AS owner FROM s WINDOW 1m", "SELECT COUNT(*) AS n FROM s WINDOW 1m"];

async function subscribe(world, parameters = {}) {
  const credential = await world.run(world.worker.issueToken({ queries: ["q"] }));
  const socket = await world.subscribe({
    query: "q",
    ...parameters,
    ...(await world.run(world.worker.admit(credential))),
  });
  await world.pass(second);
  return socket;
}

async function oneWindow(world) {
  await world.send({ owner: "secret" });
  await world.pass(80 * second);
}

test.each([
  ["has heard", () => {}],
  ["has not heard", (world) => world.lose("request", "recheck")],
])("a gateway that %s of new SQL gives a token a gap for the old results in its log", async (_, prepare) => {
  const world = await World.start({ sql: earlier });
  const [admin, old] = [await world.subscribe(), await subscribe(world)];
  await oneWindow(world);
  expect(closed(old)).toMatchObject([{ rows: [{ owner: "secret" }] }]);
  prepare(world);
  await world.query("q", current);
  const resumed = [
    await subscribe(world, { cursor: old.frames[0].cursor }),
    await subscribe(world, { cursor: admin.frames[0].cursor }),
  ];
  await oneWindow(world);
  for (const socket of resumed) {
    expect(JSON.stringify(socket.frames)).not.toContain("owner");
    expect(socket.frames.slice(0, 2)).toMatchObject([{ type: "subscribed" }, { type: "gap" }]);
    // The new SQL covers the first window too.
    expect(closed(socket)).toMatchObject(Array(2).fill({ version: 2, rows: [{ n: 1 }] }));
  }
  expect(JSON.stringify((await world.subscribe({ query: "q", cursor: admin.frames[0].cursor })).frames)).toContain(
    "secret",
  );
});

test("a token's subscription goes on under new SQL that its gateway does not know of yet", async () => {
  const world = await World.start({ sql: earlier });
  const socket = await subscribe(world);
  world.lose("request", "recheck");
  await world.query("q", current);
  await oneWindow(world);
  expect(closed(socket)).toMatchObject([{ rows: [{ n: 1 }] }]);
});

test("an old result that arrives after the change is not sent live", async () => {
  const world = await World.start({ sql: earlier });
  const socket = await subscribe(world);
  const mend = world.lose("request", "deliver");
  await oneWindow(world);
  await world.query("q", current);
  mend();
  await world.pass(2 * minute);
  expect(JSON.stringify(socket.frames)).not.toContain("owner");
  expect(socket.frames.some(({ type }) => type === "gap")).toBe(true);
});
