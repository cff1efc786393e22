import { expect, test } from "vitest";
import { filledHistory } from "../../../control/queries/results/filled.ts";
import { inMinutes } from "../../support/histories.ts";
import { minute, second, T, World } from "../../support/world.ts";
import { readerOf } from "../archive/support.ts";

const sql = "SELECT COUNT(*) AS n FROM s WINDOW 1m";
const span = { from: T, to: T + 5 * minute };
const filled = async (world, name) => {
  const page = { ...span, after: null, limit: 10, fill: 0 };
  return (await world.run(filledHistory(world.cluster.worker(), name, page))).results.map((json) => JSON.parse(json));
};
const questions = {
  "a query": (world) => filled(world, "q"),
  "a query over it": (world) => filled(world, "over"),
  "SQL over the stream": async (world) => (await readerOf(world).ask(`${sql} FILL 0`, span)).results,
  "SQL over the query": async (world) =>
    (await readerOf(world).ask("SELECT SUM(n) AS n FROM q WINDOW 1m FILL 0", span)).results,
};

const outages = {
  "the rendezvous can call nothing": ({ from }) => from === "rendezvous",
  "operators cannot call each other": ({ from, role }) => from === "operator" && role === "operator",
  "the leaf can call nothing": ({ from }) => from === "cell",
};

test.each(Object.entries(outages))(
  "while %s, a window with readings is not filled and called complete",
  async (_, isLost) => {
    const world = await World.start({ sql, replicas: 0 });
    await world.query("over", "SELECT n FROM q");
    await world.send(inMinutes([0]));
    await world.until(T + 2 * minute + 30 * second);
    await world.send(inMinutes([2]));
    world.cluster.tamper = (call) => (isLost(call) ? "request" : undefined);
    await world.pass(5 * minute);
    for (const [name, ask] of Object.entries(questions)) {
      const { complete, rows } = (await ask(world))[2];
      expect(complete && rows[0].n, name).toBeOneOf([false, 1]);
    }
    world.cluster.tamper = () => undefined;
    await world.pass(10 * minute);
    for (const [name, ask] of Object.entries(questions)) {
      const told = (await ask(world)).map(({ complete, rows }) => complete && rows[0].n);
      expect(told, name).toEqual([1, 0, 1, 0, 0]);
    }
  },
);

test("a window from before a query with no backfill is flagged, though the query has had no result", async () => {
  const world = await World.start({ sql: null, replicas: 0 });
  await world.send(inMinutes([0]));
  await world.until(T + 3 * minute);
  await world.query("q", sql, "none");
  await world.pass(5 * minute);
  for (const name of ["a query", "SQL over the query"]) {
    const flags = (await questions[name](world)).map((result) => result.flags.join());
    expect([flags[0], flags[4]], name).toEqual(["started_midway", ""]);
  }
});
