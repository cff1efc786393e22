import { expect, test } from "vitest";
import { takeCut } from "../../../cluster/archive/cut.ts";
import { purge } from "../../../cluster/archive/purge.ts";
import { recognise } from "../../../cluster/archive/recognise.ts";
import { rewrite } from "../../../cluster/archive/rewrite.ts";
import { BatchCopier } from "../../../core/archive/batch-copier.ts";
import { Batch } from "../../../core/batch/batch.ts";
import { minute } from "../../support/world.ts";
import { allTime, Stored } from "./stored.ts";

const scannersWithStorage = ({ world }) =>
  world.cluster.objects.filter(({ role, store }) => role === "scanner" && store.size > 0);

test("readings are recognised in files, in the log and in earlier rows, by source and identity", async () => {
  const stored = await Stored.filled();
  const { world, caller } = stored;
  const places = (await stored.pages()).flatMap(({ batch, rows }) => Array.from(rows, (row) => [batch, row]));
  const copier = new BatchCopier();
  for (const index of [3, 650, 300, 300]) copier.add(...places[index]);
  const [bytes] = copier.finish();
  const { identities } = new Batch(bytes);
  identities[5] ^= 1;
  identities[7] ^= 1;

  const directory = await stored.directory();
  const plan = await stored.plan((await world.run(takeCut(caller, directory))).cut);
  const before = world.cluster.bucket.counts.reads;
  expect(await world.run(recognise(caller, directory, plan, [bytes]))).toEqual([Uint8Array.of(1, 1, 0, 1)]);
  expect(world.cluster.bucket.counts.reads - before).toBeLessThan(plan.segments.length);
});

test("a rewrite leaves out what is picked, and writes nothing if that is nothing", async () => {
  const stored = await Stored.filled();
  const { world, caller } = stored;
  const directory = await stored.directory();
  const { segments } = await stored.plan({});
  const without = (selection) => world.run(rewrite(caller, directory, segments, { span: allTime, ...selection }));

  const keys = [...stored.files.keys()];
  expect(await without({ where: "v < 0" })).toEqual({ segments: null, removed: 0, spans: [] });
  expect(await without({})).toMatchObject({ segments: [], removed: 600 });
  expect([...stored.files.keys()]).toEqual(keys);

  const rewritten = await without({ sources: ["s0"], where: "v IN (7, 8, 350)" });
  const spans = [7, 350].map((v) => ({ from: stored.sent[v].time, to: stored.sent[v].time + 1 }));
  expect(rewritten).toMatchObject({ removed: 2, spans });
  expect(rewritten.segments.reduce((sum, { readings }) => sum + readings, 0)).toBe(598);
  expect(rewritten.segments.filter(({ key }) => keys.includes(key) || !stored.files.has(key))).toEqual([]);
});

test("scanners erase themselves when idle, and their usage passes to the stream", async () => {
  const stored = await Stored.filled();
  const heirs = [];
  stored.world.cluster.taps.push(({ envelope, role }) => envelope.method === "bequeath" && heirs.push(role));
  stored.world.cluster.tunables.taskReadings = 1000;
  await stored.pages();
  expect(scannersWithStorage(stored)).toHaveLength(1);
  await stored.world.pass(3 * minute);
  expect(scannersWithStorage(stored)).toEqual([]);
  expect(heirs).toContain("directory");
});

test("deleting a stream leaves no file and no scanner, even if it was interrupted or a write lands late", async () => {
  const stored = await Stored.filled();
  const { world } = stored;
  await stored.pages();
  const [key] = stored.files.keys();
  const restore = world.lose("request", "purge");
  await expect(world.run(world.worker.deleteStream("s"))).rejects.toMatchObject({ status: 503 });
  restore();
  await world.run(world.worker.deleteStream("s"));
  expect(stored.files.size).toBe(0);

  stored.files.set(key, new Uint8Array(1));
  await world.pass(10 * minute);
  expect(stored.files.size).toBe(0);
  expect(scannersWithStorage(stored)).toEqual([]);
});

test("a purge outlasts an outage of the bucket, and takes any number of files and only its own", async () => {
  const stored = await Stored.start();
  const { world } = stored;
  for (let index = 0; index < 2500; index++) stored.files.set(`queries/a/${index}`, new Uint8Array(1));
  stored.files.set("queries/b/0", new Uint8Array(1));
  world.cluster.bucket.down = true;
  await world.run(purge(stored.caller, "queries/a/"));
  await world.pass(20 * minute);
  world.cluster.bucket.down = false;
  await world.pass(5 * minute);
  expect([...stored.files.keys()]).toEqual(["queries/b/0"]);
  expect(scannersWithStorage(stored)).toEqual([]);
});
