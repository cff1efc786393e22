import { expect, test } from "vitest";
import { listQueries } from "../../../control/queries/queries.ts";
import { SimulatedWorker } from "../../../sim/platform/worker.ts";
import { minute, World } from "../../support/world.ts";

const [input, reader] = ["SELECT COUNT(*) AS n FROM s WINDOW 1m", "SELECT SUM(n) AS n FROM a WINDOW 1m"];
/** The race is tried at every so many of a request's calls. */
const step = 4;

/** Runs `check` on one world for each point at which `second` can start: during `first`'s calls, and after them. */
async function overlapping({ prepare = () => {}, first, second }, check) {
  for (let calls = 0, overlaps = true; overlaps; calls += step) {
    const world = await World.start({ sql: "" });
    await prepare(world);
    let count = 0;
    const due = new Promise((resolve) =>
      world.cluster.taps.push(({ from }) => from === "worker" && count++ === calls && resolve(true)),
    );
    const leading = first(world.worker);
    const over = () => false;
    const following = Promise.race([due, leading.then(over, over)]).then((early) => {
      overlaps = early;
      return second(new SimulatedWorker(world.cluster));
    });
    await check(world, await world.run(Promise.allSettled([leading, following])));
  }
}

const isNamed = async (world) => (await listQueries(world.cluster.worker())).some(({ name }) => name === "a");

/** Checks that `b` reads `a`, and that nothing is left of the placeholder stream for `a`. */
async function expectChain(world) {
  await world.pass(minute - (world.now % minute));
  await world.send([{ v: 1 }, { v: 2 }]);
  await world.pass(2 * minute);
  expect(await world.rows("b")).toEqual([{ n: 2 }]);
  const { incarnation } = await world.run(world.worker.directory("s"));
  const members = world.cluster.objects.filter(({ role, store }) => /cell|rendezvous/.test(role) && store.size > 0);
  expect(members.filter(({ name }) => !name.includes(incarnation))).toEqual([]);
}

const [putInput, putReader] = [(worker) => worker.putQuery("a", input), (worker) => worker.putQuery("b", reader)];

test.each([
  ["query", putInput, putReader],
  ["reader", putReader, putInput],
])("a query and its reader end up joined however their requests overlap, the %s first", (_, first, second) =>
  overlapping({ first, second }, (world, outcomes) => {
    expect(outcomes).toMatchObject([{ value: { created: true } }, { value: { created: true } }]);
    return expectChain(world);
  }),
);

test("of a first reading and a query that want one name, one is refused, and an accepted reading counts", async () => {
  const winners = new Set();
  const race = {
    prepare: (world) => world.query("b", reader),
    first: putInput,
    second: (worker) => worker.send("a", [{ n: 5 }]),
  };
  await overlapping(race, async (world, [query, write]) => {
    expect([query.reason?.code, write.reason?.code].sort()).toEqual(["name_taken", undefined]);
    winners.add(query.status);
    await world.pass(2 * minute);
    expect(await world.rows("b")).toEqual(write.value ? [{ n: 5 }] : []);
  });
  expect(winners.size).toBe(2);
});

test("two queries that name each other at once make no cycle, and one of them says so", () => {
  const put = (name, from) => (worker) => worker.putQuery(name, `SELECT SUM(n) AS n FROM ${from} WINDOW 1m`);
  return overlapping({ first: put("a", "b"), second: put("b", "a") }, async (world, outcomes) => {
    expect(outcomes.map(({ value, reason }) => reason?.message ?? value.warnings).join()).toContain("read itself");
    const queries = await world.run(listQueries(world.cluster.worker()));
    expect(queries.filter(({ inputs }) => inputs.length > 0).length).toBeLessThan(2);
  });
});

test.each([
  ["the same request again", (world) => world.query("a", input)],
  ["a look at the query", (world) => world.run(world.worker.query("a"))],
])("a takeover of a name that was interrupted at any call is finished by %s", async (_, finish) => {
  for (let calls = 0, done = false; !done; calls += 2 * step) {
    const world = await World.start({ sql: "" });
    await world.query("b", reader);
    let count = 0;
    world.cluster.tamper = ({ from }) => (from === "worker" && count++ >= calls ? "request" : undefined);
    done = await world.run(
      world.worker.putQuery("a", input).then(
        () => true,
        () => false,
      ),
    );
    world.cluster.tamper = () => undefined;
    // Until the catalog has it, there is nothing to look at.
    if (!(await world.run(isNamed(world)))) await world.query("a", input);
    else await finish(world);
    await expectChain(world);
  }
});
