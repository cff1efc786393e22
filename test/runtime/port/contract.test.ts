import { afterAll, describe, expect, test, vi } from "vitest";
import { roles } from "../../../durable-objects/roles.ts";
import { Cluster } from "../../../sim/platform/cluster.ts";
import { Random } from "../../../sim/platform/random.ts";
import { eventually, useServer } from "../../support/server.ts";
import { Probe } from "./probe.ts";

const api = useServer({ worker: { main: "test/runtime/port/probe-worker.ts", objects: { CELL: "ProbeObject" } } });
const cluster = new Cluster(1, 0);
vi.spyOn(roles, "cell", "get").mockReturnValue(Probe);
afterAll(() => void vi.restoreAllMocks());

const bindings = {
  workerd: (name, method, argument) => api.ok("POST", "/", { name, method, argument }),
  "the simulator": (name, method, argument) =>
    cluster.scheduler.run(cluster.worker().call("cell", name, method, argument)),
};
const everything = { from: "", to: "~" };

describe.each(Object.keys(bindings))("the port on %s", (binding) => {
  const call = bindings[binding];
  const run = async (name, ...operations) => (await call(name, "run", operations)).outputs;

  test("undoes the writes and the memory of a role that throws", async () => {
    await run("throws", ["put", "kept", 1, 0], ["countCalls"]);
    expect(await call("throws", "run", [["put", "lost", 1, 0], ["throw"]])).toEqual({ ok: false, code: "unreachable" });
    expect(await run("throws", ["keys", everything], ["countCalls"])).toEqual([["kept"], 1]);
  });

  test("keeps the sooner of two alarms", async () => {
    await run("alarm", ["wakeIn", 3_600_000], ["wakeIn", 5], ["wakeIn", 3_600_000]);
    await eventually(async () => expect(await run("alarm", ["keys", everything])).toEqual([["rang"]]));
  });

  test("undoes the writes of a turn whose alarm could not be set", async () => {
    await run("unset", ["put", "kept", 1, 0]);
    if (binding === "the simulator") cluster.object("cell", "unset").failingAlarmSets = 1;
    expect(await call("unset", "run", [["put", "lost", 1, 0], ["wakeBadly"]])).toMatchObject({ code: "unreachable" });
    expect(await run("unset", ["keys", everything])).toEqual([["kept"]]);
  });

  test("is blank after erase, and can be used again", async () => {
    await run("erased", ["put", "old", 100_000, 0], ["countCalls"]);
    await call("erased", "erase", {});
    expect(await run("erased", ["countCalls"], ["put", "new", 1, 0], ["keys", everything])).toEqual([1, null, ["new"]]);
  });

  test("keeps a record larger than a row, and leaves none of it behind", async () => {
    const [, big, , small, , left] = await run(
      "records",
      ["putRecord", "a", 5_000_000, 1],
      ["getRecord", "a"],
      ["putRecord", "a", 10, 2],
      ["keys", everything],
      ["putRecord", "ab", 3_000_000, 3],
      ["deleteRecords", { from: "a", to: "b" }],
    );
    expect([big[0], big[1][0], small, left]).toEqual([1, 5_000_000, ["a"], null]);
    expect(await run("records", ["keys", everything])).toEqual([[]]);
  });

  const files = async (name, ...operations) => (await call(name, "files", operations)).outputs;

  test("reads a file whole or by range, and tells a missing one from an empty one", async () => {
    await files("reader", ["put", "read/a", 4, 1], ["put", "read/empty", 0, 0]);
    const ranges = [
      [1, 2],
      [2, 10],
      [4, 1],
      [9, 1],
    ].map(([offset, length]) => ["get", "read/a", { offset, length }]);
    const others = [
      ["get", "read/empty"],
      ["get", "read/none"],
      ["get", "read/none", { offset: 0, length: 1 }],
    ];
    expect(await files("reader", ["get", "read/a"], ...ranges, ...others)).toEqual(
      [[1, 32, 63, 94], [32, 63], [63, 94], [], [], [], null, null].map((bytes) => ({ ok: true, bytes })),
    );
  });

  test("lists files in order under a prefix, after any key, and deletes them", async () => {
    const outputs = await files(
      "lister",
      ["putMany", ["list/b", "list/c", "list/a", "listed"]],
      ["list", "list/"],
      ["list", "list/", "list/a"],
      ["list", "list/", "list/bb"],
      ["delete", ["list/a", "list/c", "list/none"]],
      ["delete", []],
      ["list", "list/"],
    );
    const page = (...names) => ({ ok: true, keys: names.map((name) => `list/${name}`), more: false });
    const ok = { ok: true };
    expect(outputs).toEqual([ok, page("a", "b", "c"), page("b", "c"), page("c"), ok, ok, page("b")]);
  });

  test("counts the bucket's writes and reads as they are billed", async () => {
    await files("billed", ["put", "bill/a", 1, 0], ["list", "bill/"], ["get", "bill/a"], ["delete", ["bill/a"]]);
    expect(Object.values((await call("billed", "usage", {})).days)).toMatchObject([
      { bucketWrites: 2, bucketReads: 1 },
    ]);
  });

  test("treats a method from a later release as out of reach", async () => {
    expect(await call("future", "unheardOf", {})).toEqual({ ok: false, code: "unreachable" });
  });
});

test("the simulator's store answers as the real one does", async () => {
  const random = new Random(1);
  const key = () => Array.from({ length: random.between(1, 3) }, () => random.pick([..."!+/09Aaz"])).join("");
  const range = () => ({ from: key(), to: key() });
  const makers = [
    ...Array(6).fill(() => ["put", key(), random.pick([0, 1, 100, 16_384, 16_385, 70_000]), random.between(0, 99)]),
    ...Array(6).fill(() => ["get", key()]),
    () => [
      "keys",
      range(),
      { reverse: random.chance(0.5), ...(random.chance(0.5) && { limit: random.between(1, 5) }) },
    ],
    () => ["keys", everything],
    () => ["delete", { ...range(), from: random.pick(["a", "z", "A"]) }],
  ];
  const operations = Array.from({ length: 3000 }, () => random.pick(makers)());
  const real = await bindings.workerd("twin", "run", operations);
  expect(real.outputs.filter(Boolean).length).toBeGreaterThan(500);
  expect(await bindings["the simulator"]("twin", "run", operations)).toEqual(real);

  // SQLite also counts the rows of its schema.
  const [billed, simulated] = await Promise.all(
    Object.values(bindings).map(async (call) =>
      Object.values((await call("twin", "usage", {})).days).reduce((rows, day) => rows + day.rowsWritten, 0),
    ),
  );
  expect(billed / simulated).toBeCloseTo(1, 1);
});
