import { describe, expect, test } from "vitest";
import { methodNamed } from "../../../sim/platform/methods.ts";
import { historyFiles, shrinkHistories } from "../../support/histories.ts";
import { operators } from "../../support/operators.ts";
import { joinSql, twoStreams } from "../../support/two-streams.ts";
import { closed, minute } from "../../support/world.ts";

describe("an operator", () => {
  const sites = (count) => Array.from({ length: count }, (_, index) => ({ site: `site-${index}`, v: 1 }));

  test("moves to where the rows come from when the rates change, and its history with it", async () => {
    const world = await twoStreams({ region: "weur", wait: "1s" }, { region: "oc", wait: "1s" });
    shrinkHistories(world);
    await world.query("u", "SELECT COUNT(*) AS n FROM q UNION ALL SELECT COUNT(*) FROM r");
    await world.query("top", "SELECT SUM(n) AS n FROM u");
    const socket = await world.subscribe({ query: "u", region: "enam" });
    const regions = [];
    for (const [heavy, light] of [
      ["s", "t"],
      ["t", "s"],
    ]) {
      for (let count = 0; count < 40; count++, await world.pass(minute)) {
        await world.sendTo(heavy, sites(200));
        await world.sendTo(light, sites(1));
      }
      regions.push((await world.run(world.worker.explain("u"))).placement.region);
    }
    await world.pass(minute);
    expect(regions).toEqual(["weur", "oc"]);
    const { moves } = (await world.run(world.worker.explain("u"))).placement;
    expect(moves.at(-1)).toMatchObject({ from: "weur", to: "oc", reason: expect.stringContaining("would save") });
    expect(await world.rows("top")).toEqual(Array(80).fill({ n: 201 }));
    const history = await world.results("u");
    expect(history).toHaveLength(80);
    expect(closed(socket).slice(0, 80)).toEqual(history);
    expect(operators(world)).toHaveLength(4);
    const { incarnation } = (await world.run(world.worker.query("u"))).entry;
    expect(historyFiles(world)).toContainEqual(expect.stringContaining(incarnation));
  });

  test("stays where it is under steady rates", async () => {
    const world = await twoStreams({ region: "weur" }, { region: "oc" });
    await world.query("j", joinSql);
    let moves = 0;
    world.cluster.taps.push(({ envelope }) => (moves += Number(envelope.method === methodNamed("succeed"))));
    const run = async () => {
      for (let count = 0; count < 60; count++, await world.pass(minute)) {
        await world.sendTo("s", sites(100 + (count % 7)));
        await world.sendTo("t", sites(100 + (count % 5)));
      }
    };
    await run();
    moves = 0;
    await run();
    expect(moves).toBe(0);
  });
});
