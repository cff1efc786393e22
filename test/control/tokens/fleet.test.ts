import { afterEach, expect, test, vi } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { noFaults, randomFaults } from "../../../sim/platform/faults.ts";
import { methodNamed } from "../../../sim/platform/methods.ts";
import { Random } from "../../../sim/platform/random.ts";
import { SimulatedWorker } from "../../../sim/platform/worker.ts";
import { catalogCosts } from "../../support/costs.ts";
import { allTokens, connect, issue, revoke, statusOf } from "../../support/tokens.ts";
import { hour, minute, second, World } from "../../support/world.ts";

/** TOKENS=100000 fills a deployment, which takes a few minutes. */
const fleetSize = Number(process.env.TOKENS ?? 1200);
const step = Math.min(10_000, fleetSize / 3);

/** The most that each may cost at any size of fleet. The simulator counts two bytes for a character. */
const budgets = {
  issue: { calls: 14, bytes: 35_000, rowsRead: 120, rowsWritten: 30 },
  issueUnderFaults: { calls: 20, bytes: 50_000, rowsRead: 160, rowsWritten: 40 },
  revoke: { calls: 22, bytes: 50_000, rowsRead: 200, rowsWritten: 40 },
  firstCheck: { calls: 2, bytes: 80_000, rowsRead: 150, rowsWritten: 6 },
  laterCheck: { calls: 2, bytes: 4000, rowsRead: 150, rowsWritten: 6 },
  gatewayMinute: { calls: 6, bytes: 15_000, rowsRead: 60, rowsWritten: 12 },
  pageOf100: { calls: 6, bytes: 30_000, rowsRead: 1000, rowsWritten: 6 },
};

const idsOf = (tokens) => tokens.map(({ id }) => id);
const limitTo = (tokensMax) => vi.spyOn(limits, "tokensMax", "get").mockReturnValue(tokensMax);
afterEach(() => void vi.restoreAllMocks());

test("issuing, revoking, checking and a page of the list cost no more as the fleet grows", async () => {
  const world = await World.start({ sql: null });
  if (fleetSize < limits.tokensMax) limitTo(fleetSize);
  const { cluster } = world;
  const costOf = catalogCosts(cluster);
  const [credentials, revoked] = [[], []];
  const add = async () => credentials.push(await issue(world, { write: ["s"] }));
  const within = (what, cost) => {
    if (process.env.TOKENS) console.log(credentials.length, what, JSON.stringify(cost));
    for (const [key, most] of Object.entries(budgets[what]))
      expect(cost[key], `${key} of ${what} at ${credentials.length} tokens`).toBeLessThanOrEqual(most);
  };

  for (let size = step; size <= fleetSize; size += step) {
    while (credentials.length < size - 100) await add();
    within("issue", await costOf(add, 50));
    cluster.faults = { ...noFaults, requestLoss: 0.02, replyLoss: 0.02, duplication: 0.05, restart: 0.005 };
    within("issueUnderFaults", await costOf(add, 50));
    cluster.faults = noFaults;
    await world.pass(hour);

    const revokeOne = async () => {
      revoked.push(...credentials.splice(cluster.random.between(0, credentials.length - 1), 1));
      await world.run(world.worker.revokeToken(revoked.at(-1).id));
    };
    within("revoke", await costOf(revokeOne, 20));
    await world.pass(hour);

    const isolate = new SimulatedWorker(cluster);
    const checkAll = async () => {
      await world.run(
        (async () => {
          for (const credential of credentials) await isolate.admit(credential);
        })(),
      );
      for (const credential of revoked) expect(await statusOf(world, credential, isolate)).toBe(401);
    };
    within("firstCheck", await costOf(checkAll));
    await world.pass(limits.revocationMs);
    within("laterCheck", await costOf(checkAll));

    const socket = await connect(world, credentials.at(-1));
    within("gatewayMinute", await costOf(() => world.pass(minute)));
    world.worker.disconnect(socket);
    await world.pass(hour);
    await allTokens(world);
    within("pageOf100", await costOf(() => world.run(world.worker.tokenPage(100, credentials.at(-200).id))));
  }

  while (credentials.length < fleetSize) await add();
  await expect(add()).rejects.toMatchObject({ status: 409, code: "too_many" });
  expect(idsOf(await allTokens(world))).toEqual(idsOf(credentials));
}, 3_600_000);

test("requests at the same time, from many isolates, take exactly the places that there are", async () => {
  const world = await World.start({ sql: null });
  limitTo(260);
  const workers = Array.from({ length: 10 }, () => new SimulatedWorker(world.cluster));
  const fill = async (worker) => {
    for (;;) await worker.issueToken({});
  };
  const outcomes = await world.run(Promise.allSettled(workers.map(fill)));
  expect(outcomes.map(({ reason }) => reason.status)).toEqual(Array(10).fill(409));
  const tokens = await allTokens(world);
  expect(tokens).toHaveLength(260);
  await revoke(world, tokens[0]);
  await world.run(workers[0].issueToken({}));
  await expect(world.run(workers[1].issueToken({}))).rejects.toMatchObject({ status: 409 });
});

test.each(["revoked", "expired"])("tokens that have been %s leave nothing that grows", async (end) => {
  const world = await World.start({ sql: null });
  limitTo(100);
  const kept = await issue(world, {});
  const bytesAfterRound = async () => {
    for (let count = 0; count < 99; count++) {
      const credential = await issue(world, { lifetimeMs: end === "expired" ? minute : undefined });
      if (end === "revoked") await revoke(world, credential);
    }
    await world.pass(hour);
    return world.cluster.objects.reduce((bytes, { store }) => bytes + store.bytes, 0);
  };
  const first = await bytesAfterRound();
  await bytesAfterRound();
  expect(await bytesAfterRound()).toBeLessThan(1.05 * first);
  expect(idsOf(await allTokens(world))).toEqual([kept.id]);
});

test("a page is full though many before it have been revoked or have expired", async () => {
  const world = await World.start({ sql: null });
  for (let count = 0; count < 30; count++) {
    await revoke(world, await issue(world, {}));
    await issue(world, { lifetimeMs: minute });
  }
  const kept = [await issue(world, {}), await issue(world, {})];
  await world.pass(minute);
  expect(await world.run(world.worker.tokenPage(2))).toMatchObject({
    tokens: kept.map(({ id }) => ({ id })),
    next: null,
  });
});

test("a token that is revoked while it is being issued never works unlisted", async () => {
  const world = await World.start({ sql: null });
  limitTo(10);
  let held = false;
  world.cluster.tamper = ({ envelope: { method, request } }) => {
    if (held || method !== methodNamed("swap") || !request.key.startsWith("shard")) return undefined;
    held = true;
    return { delayMs: 900 };
  };
  const issuing = world.worker.issueToken({});
  while (!held) await world.pass(1);
  const [early] = await allTokens(world);
  await revoke(world, early);
  const credential = await world.run(issuing);
  expect(credential.id).not.toBe(early.id);
  expect([await statusOf(world, credential), idsOf(await allTokens(world))]).toEqual([200, [credential.id]]);
});

test("a revocation that was interrupted leaves the token listed, and can be repeated", async () => {
  const world = await World.start({ sql: null });
  const credential = await issue(world, {});
  world.cluster.tamper = ({ envelope: { method, request } }) =>
    method === methodNamed("swap") && request.key.startsWith("status") ? "request" : undefined;
  await expect(revoke(world, credential)).rejects.toMatchObject({ status: 503 });
  world.cluster.tamper = () => undefined;
  expect(idsOf(await allTokens(world))).toEqual([credential.id]);
  await revoke(world, credential);
  await world.pass(limits.revocationMs);
  expect([await statusOf(world, credential), await allTokens(world)]).toEqual([401, []]);
});

test.each(Array.from({ length: Number(process.env.TOKEN_SEEDS ?? 5) }, (_, seed) => seed + 1))(
  "under the faults of seed %i, what was answered holds, and so does the limit",
  async (seed) => {
    const world = await World.start({ sql: null });
    const random = new Random(seed);
    limitTo(20);
    world.cluster.faults = randomFaults(random);
    const [untouched, doubtful, revoked] = [[], [], []];
    const refused = (error) => expect([404, 409, 503]).toContain(error.status);
    const act = async (worker) => {
      for (let count = 0; count < 20; count++) {
        const [credential] = random.chance(0.3) ? untouched.splice(random.between(0, untouched.length), 1) : [];
        if (!credential) await worker.issueToken({}).then((made) => untouched.push(made), refused);
        else
          await worker.revokeToken(credential.id).then(
            () => revoked.push(credential),
            (error) => [refused(error), doubtful.push(credential)],
          );
      }
    };
    await world.run(Promise.all(["enam", "weur", "apac"].map((at) => act(new SimulatedWorker(world.cluster, at)))));
    world.cluster.faults = noFaults;
    await world.pass(60 * second);

    const listed = idsOf(await allTokens(world, 7));
    const working = [];
    for (const credential of [...untouched, ...doubtful, ...revoked])
      if ((await statusOf(world, credential)) === 200) working.push(credential.id);
    expect(untouched.length + revoked.length).toBeGreaterThan(0);
    expect(untouched.length).toBeLessThanOrEqual(20);
    expect(working).toEqual(expect.arrayContaining(idsOf(untouched)));
    expect(listed).toEqual(expect.arrayContaining(working));
    expect(idsOf(revoked).filter((id) => listed.includes(id))).toEqual([]);

    // Every place can be had again.
    for (const id of listed) await revoke(world, { id });
    for (let count = 0; count < 20; count++) await issue(world, {});
  },
);
