import { expect, test } from "vitest";
import { hostIn } from "../../../core/protocol/names.ts";
import { SimulatedWorker } from "../../../sim/platform/worker.ts";
import { second, World } from "../../support/world.ts";

const cases = ["oc", "weur", "enam"].flatMap((region) => ["quiet", "busy"].map((traffic) => ({ region, traffic })));

test.each(cases)(
  "a $traffic stream's leaf and rendezvous in $region fail over together",
  async ({ region, traffic }) => {
    const world = await World.start({ region, sql: "SELECT MAX(v) AS v FROM s WINDOW 10s" });
    const { cluster } = world;
    cluster.spreadOverTheWorld();
    // As under `serve --wan`, a call to a host that is down never fails before its deadline, which is the slower case.
    let cutAt = Number.POSITIVE_INFINITY;
    cluster.tamper = ({ from, origin, name }) => {
      const [leaves, arrives] = [from !== "worker" && origin === region, hostIn(name) === region];
      return world.now >= cutAt && leaves !== arrives ? { delayMs: 1000 * second } : undefined;
    };
    const socket = await world.subscribe({ query: "q", region: "eeur" });
    const sender = new SimulatedWorker(cluster, region);
    const send = (v) => sender.send("s", [{ time: world.now, v }]);
    await world.run(send(0));
    for (const end = world.now + 33 * second; world.now < end; await world.pass(250)) if (traffic === "busy") send(0);
    const before = await world.run(sender.directory("s"));
    expect([before.tree.cells[0].replicas?.length ?? 0, hostIn(before.rendezvous)]).toEqual([
      traffic === "busy" ? 1 : 0,
      region,
    ]);

    cutAt = world.now;
    await world.run(send(1));
    const writeMs = world.now - cutAt;
    while (!socket.results.some(({ rows }) => rows[0]?.v === 1) && world.now < cutAt + 60 * second)
      await world.pass(50);
    expect(writeMs).toBeLessThan(10 * second);
    expect(world.now - cutAt).toBeLessThan(12 * second);
    const { tree } = await world.run(sender.directory("s"));
    expect(tree.events.map(({ type }) => type)).toEqual(["failover", "failover"]);
  },
);
