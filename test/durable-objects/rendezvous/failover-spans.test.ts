import { expect, test } from "vitest";
import { methodNamed } from "../../../sim/platform/methods.ts";
import { hour, minute, T, World } from "../../support/world.ts";

/* A successor does not know what the failed leaf accepted. These tests make a reading count twice, and check the flag. */

async function start(settings) {
  const world = await World.start({ region: "oc", sql: "SELECT COUNT(*) AS n FROM s WINDOW 10s", ...settings });
  world.cluster.spreadOverTheWorld();
  return world;
}

const countsAndFlags = async (world) => (await world.results()).map(({ rows, flags }) => [rows[0].n, flags]);

test.each(["wall", "manual"])("on a %s clock, a resend that the successor stamps again is flagged", async (clock) => {
  const world = await start({ clock });
  await world.send({ v: 1 }, "key");
  await world.pass(minute);
  if (clock === "manual") await world.seal(T + minute);
  await world.pass(2 * minute);
  world.cluster.unreachable.add("oc");
  expect(await world.send({ v: 1 }, "key")).toMatchObject({ accepted: 1 });
  await world.pass(minute);
  world.cluster.unreachable.clear();
  await world.pass(minute);
  if (clock === "manual") await world.seal(T + hour);
  expect(await countsAndFlags(world)).toEqual([
    [1, []],
    [1, ["failover"]],
  ]);
});

test.each([
  [{ lateness: "10m" }, { lateness: "5s" }],
  [{ clock: "manual", lateness: "5s" }, { clock: "wall" }],
])("a resend under %j is flagged, though the rendezvous learns of %j with the takeover", async (before, after) => {
  const world = await start(before);
  await world.send({ time: T, v: 1 });
  await world.pass(5 * minute);
  world.cluster.unreachable.add(world.object("cell").name);
  world.cluster.tamper = ({ role, from, envelope }) =>
    from === "rendezvous" || (role === "rendezvous" && envelope.method !== methodNamed("describe"))
      ? "request"
      : undefined;
  expect(await world.send({ time: T, v: 1 })).toMatchObject({ accepted: 1 });
  await world.settings(after).catch((error) => expect(error.status).toBe(503));
  world.cluster.tamper = () => undefined;
  world.cluster.unreachable.clear();
  await world.pass(2 * minute);
  expect([(await world.run(world.worker.directory("s"))).settings, await countsAndFlags(world)]).toMatchObject([
    after,
    [[2, ["failover"]]],
  ]);
});
