import { expect, test } from "vitest";
import { demo } from "../../../cli/serve/demo/demo.ts";
import { farms, readingsOf } from "../../../cli/serve/demo/fleet.ts";
import { dayMs } from "../../../cli/serve/demo/sun.ts";
import { rootId } from "../../../core/tree/tree.ts";
import { minute, second, World } from "../../support/world.ts";

test.each([0, 0.25, 0.5, 0.75])(
  "started at %d of its day, the demo's cells split, move and merge in two simulated minutes",
  async (share) => {
    const world = await World.start({ sql: null });
    await world.pass(share * dayMs);
    await world.run(world.worker.putStream(demo.stream, demo.settings));
    for (const [name, sql] of Object.entries(demo.queries)) await world.query(name, sql);

    for (const end = world.now + 2 * minute; world.now < end; await world.pass(second)) {
      for (const farm of farms) {
        const readings = readingsOf(farm, world.now);
        if (readings.length > 0) void world.worker.send(demo.stream, readings, undefined, farm.region);
      }
    }
    const { events } = (await world.run(world.worker.directory(demo.stream))).tree;
    const types = events.filter(({ cell }) => cell !== rootId).map(({ type }) => type);
    expect(new Set(types)).toEqual(new Set(["split", "migrate", "merge"]));
  },
);
