import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { afterEach, expect, test, vi } from "vitest";
import { readReadings } from "../../../control/archive/readings.ts";
import { KeyringCopy } from "../../../control/tokens/keyring-copy.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { methodNamed } from "../../../sim/platform/methods.ts";
import { SimulatedWorker } from "../../../sim/platform/worker.ts";
import { verify } from "../../../workers/http/auth/signing.ts";
import { allTokens, connect, issue, revoke, statusOf } from "../../support/tokens.ts";
import { hour, minute, World } from "../../support/world.ts";

afterEach(() => void vi.restoreAllMocks());

/** The storage of the first release, and the signed tokens that it gave out, by name. Never rewrite the file. */
async function upgrade() {
  const { now, tokens, objects } = JSON.parse(gunzipSync(readFileSync(new URL("format-1.json.gz", import.meta.url))));
  const world = await World.start({ sql: null });
  await world.until(now);
  for (const { role, name, rows } of objects) {
    const object = world.cluster.object(role, name);
    for (const [key, value] of rows) object.store.put(key, new Uint8Array(Buffer.from(value, "base64")));
    object.store.commit();
    object.event((host) => host.alarm());
  }
  await world.pass(minute);
  const keyring = await world.run(new KeyringCopy().current(world.cluster.worker()));
  const passes = {};
  for (const [name, token] of Object.entries(tokens)) passes[name] = await verify(token, keyring);
  return { world, passes };
}

test("the first release's tokens work, are listed before newer ones, and stay revoked or expired", async () => {
  const { world, passes } = await upgrade();
  for (const name of ["new", "newer"]) passes[name] = await issue(world, { name });
  const inForce = ["first", "second", "third", "expiring", "new", "newer"];
  for (const [name, pass] of Object.entries(passes))
    expect(await statusOf(world, pass, new SimulatedWorker(world.cluster)), name).toBe(
      inForce.includes(name) ? 200 : 401,
    );
  await expect(readReadings(world.cluster.worker(), "s", {}, passes.first)).rejects.toMatchObject({ status: 403 });
  for (const limit of [1, 3, 4, 6, 100])
    expect((await allTokens(world, limit)).map(({ name }) => name)).toEqual(inForce);
  await world.pass(24 * hour);
  expect(await statusOf(world, passes.expiring)).toBe(401);
  expect(await allTokens(world)).toHaveLength(5);
});

test("revoking one of them ends it at Workers and gateways", async () => {
  const { world, passes } = await upgrade();
  const [ending, staying] = [await connect(world, passes.first), await connect(world, passes.second)];
  await revoke(world, passes.first);
  await world.pass(limits.revocationMs);
  expect([await statusOf(world, passes.first), ending.closeCode, staying.open]).toEqual([401, 4001, true]);
  expect((await allTokens(world)).map(({ name }) => name)).toEqual(["second", "third", "expiring"]);
  await expect(revoke(world, passes.revoked)).rejects.toMatchObject({ status: 404 });
});

test("they count towards the limit", async () => {
  const { world, passes } = await upgrade();
  vi.spyOn(limits, "tokensMax", "get").mockReturnValue(5);
  await issue(world, {});
  await expect(issue(world, {})).rejects.toMatchObject({ status: 409 });
  await revoke(world, passes.third);
  expect(await statusOf(world, await issue(world, {}))).toBe(200);
});

test.each(["read", "peek", "list", "survey"])("a copy of the catalog that has the old `%s` will do", async (method) => {
  const { world, passes } = await upgrade();
  world.cluster.taps.push(({ envelope }) => {
    if (envelope.method === methodNamed(method))
      for (const key of ["also", "before", "limit"]) delete envelope.request[key];
  });
  const [kept, revoked] = [await issue(world, { name: "new" }), await issue(world, {})];
  await revoke(world, revoked);
  const statuses = [];
  for (const pass of [passes.first, kept, passes.revoked, revoked])
    statuses.push(await statusOf(world, pass, new SimulatedWorker(world.cluster)));
  expect(statuses).toEqual([200, 200, 401, 401]);
  expect((await allTokens(world, 2)).map(({ name }) => name)).toEqual(["first", "second", "third", "expiring", "new"]);
});
