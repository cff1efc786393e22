import { expect, test } from "vitest";
import { ensureStream, findStreamForWrite } from "../../../control/streams/streams.ts";
import { Identities } from "../../../durable-objects/cell/dedupe/identities.ts";
import { IdentityList } from "../../../durable-objects/cell/dedupe/identity-list.ts";
import { RecentReplies } from "../../../durable-objects/cell/dedupe/recent-replies.ts";
import { SourcePages } from "../../../durable-objects/cell/sources/source-pages.ts";
import { Router } from "../../../ingest/router.ts";
import { Cache, cacheBytesMax } from "../../../runtime/cache/cache.ts";
import { CallerCache } from "../../../runtime/cache/caller-cache.ts";
import { Records } from "../../../runtime/storage/records.ts";
import { MemoryStore } from "../../../sim/platform/memory-store.ts";
import { Random } from "../../../sim/platform/random.ts";
import { newKey, sign, verify } from "../../../workers/http/auth/signing.ts";
import { minute, World } from "../../support/world.ts";

/** Evicts every cache entry, as another object of the isolate might, and leaves the budget empty. */
function crowdOut() {
  const neighbour = new Cache();
  neighbour.set("all", null, cacheBytesMax);
  neighbour.clear();
}

test("identities' caches count against the isolate's budget, and losing them changes no answer", () => {
  const random = new Random(1);
  const word = () => random.between(0, 2 ** 32 - 1);
  const list = new IdentityList();
  for (let index = 0; index < 40_000; index++) list.push(random.between(0, 1000), word(), word());
  const identities = new Identities(new Records(new MemoryStore()));
  const wrong = [];
  for (let index = 0; index < list.length; index++) {
    if (!identities.add(list, index) || identities.add(list, random.between(0, index))) wrong.push(index);
    if (index % 5000 === 4999) identities.flush(0);
    if (random.chance(0.0005)) crowdOut();
  }
  expect(wrong).toEqual([]);
  crowdOut();
  for (let index = 0; index < 1000; index++) identities.has(list, index);
  // Sixteen bytes for each in its page, and two in that page's filter.
  expect(Cache.bytes).toBeGreaterThan(18 * list.length);
});

const large = "x".repeat(1_000_000);

test("a router keeps no more directories than the budget holds", () => {
  const router = new Router({ findStreamForWrite, ensureStream });
  const directoryOf = (stream, version) => ({ stream, incarnation: stream, version, queries: [{ sql: large }] });
  for (let stream = 0; stream < 40; stream++) router.remember(directoryOf(`s${stream}`, 2));
  expect(["s39", "s0"].map((stream) => router.remember(directoryOf(stream, 1)).version)).toEqual([2, 1]);
});

test("the caches of many objects share one budget", () => {
  const recollection = new CallerCache();
  const callers = Array.from({ length: 40 }, () => ({ identity: {} }));
  for (const caller of callers) recollection.set(caller, "key", large);
  expect([callers[0], callers[39]].map((caller) => recollection.get(caller, "key")?.length)).toEqual([
    undefined,
    large.length,
  ]);
});

test("an open page of sources is weighed, and is read again if it is lost", () => {
  const pages = new SourcePages(new Records(new MemoryStore()));
  const records = Array.from({ length: 500 }, (_, at) => ({ id: `${1000 + at}`, slot: 0, note: "x".repeat(200) }));
  pages.append(records);
  for (const _ of [1, 2]) {
    crowdOut();
    expect([...pages.read("")]).toEqual(records);
    expect(Cache.bytes).toBeGreaterThan(JSON.stringify(records).length);
  }
});

test("a leaf's next parcel is weighed as it is folded, and is folded again from the log if it is lost", async () => {
  const world = await World.start({ sql: "SELECT source, SUM(v) AS total FROM s GROUP BY source WINDOW 1m" });
  const fleet = (v) => Array.from({ length: 2000 }, (_, at) => ({ source: `sensor-${at}`, v }));
  const mend = world.lose("request", "ship");
  await world.send(fleet(1));
  const before = Cache.bytes;
  await world.send(fleet(2));
  expect(Cache.bytes - before).toBeGreaterThan(2000 * 50);
  crowdOut();
  await world.send(fleet(4));
  mend();
  await world.pass(2 * minute);
  expect((await world.rows()).map(({ total }) => total)).toEqual(Array(2000).fill(7));
});

test("a token whose signature was checked is weighed, and is checked again if it is lost", async () => {
  const [keyring, credential] = [{ key: newKey() }, { id: "a", write: ["s"] }];
  const token = await sign(credential, keyring);
  for (const _ of [1, 2]) {
    crowdOut();
    expect(await verify(token, keyring)).toEqual(credential);
    expect(Cache.bytes).toBeGreaterThan(token.length);
  }
});

test("recent answers are bounded in bytes, and no other object can push them out", () => {
  const answers = new RecentReplies();
  const answerOf = (verdict) => ({ verdicts: new Uint8Array(8192).fill(verdict), judgedAt: 1 });
  for (let call = 0; call < 500; call++) answers.add(`accepted ${call}`, answerOf(0));
  crowdOut();
  expect(answers.get("accepted 0")).toEqual(answerOf(0));
  for (let call = 0; call < 200; call++) answers.add(`late ${call}`, answerOf(2));
  expect([answers.get("late 0"), answers.get("late 199")]).toEqual([undefined, answerOf(2)]);
});
