import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { expect, test } from "vitest";
import { bucketNameOf } from "../../cli/deploy/bucket.ts";
import { cronEveryMs } from "../../core/protocol/messages/watchdog.ts";
import { run } from "../support/cli.ts";
import { directoryWith, root } from "../support/fixtures.ts";

function accountWith(state = {}) {
  const file = join(directoryWith({ account: JSON.stringify({ secrets: {}, calls: [], ...state }) }), "account");
  const standIn = { ACCOUNT: file, BRIDGENET_WRANGLER: join(root, "test/support/stand-in-wrangler.js") };
  return {
    read: () => JSON.parse(readFileSync(file, "utf8")),
    deploy: (words = [], env = {}) => run(["deploy", ...words], { env: { ...env, ...standIn } }),
  };
}

test("the real Wrangler's dry run leaves nothing behind, and the Worker is under 1 MB gzipped", async () => {
  const cwd = directoryWith();
  const { code, values, stderr } = await run(["deploy", "--dry-run", "--name", "trial", "--json"], { cwd });
  expect([code, values], stderr).toMatchObject([0, [{ name: "trial", dryRun: true }]]);
  expect(stderr).toMatch(/env\.CELL.*env\.BUCKET \(bridgenet-trial\).*env\.ASSETS/s);
  expect(values[0].gzippedBytes).toBeGreaterThan(100_000);
  expect(values[0].gzippedBytes).toBeLessThan(1_000_000);
  expect(readdirSync(cwd)).toEqual([]);
});

test("the first deployment makes an admin token and shows it, and the second keeps it", async () => {
  const account = accountWith({ secrets: { OTHER: "x" } });
  const first = await account.deploy(["--name", "farm"], { BRIDGENET_TOKEN: "weak" });
  const token = account.read().secrets.BRIDGENET_TOKEN;
  expect(token).toMatch(/^[0-9a-f]{48}$/);
  expect(first.stdout).toContain(`BRIDGENET_URL=https://farm.example.workers.dev\n  export BRIDGENET_TOKEN=${token}`);
  expect(first).toMatchObject({ code: 0, stderr: expect.stringContaining("BRIDGENET_TOKEN is not used") });

  const second = await account.deploy(["--name", "farm", "--json"], { BRIDGENET_TOKEN: "z".repeat(40) });
  expect(second.values).toEqual([
    {
      name: "farm",
      url: "https://farm.example.workers.dev",
      bucket: "bridgenet-farm",
      adminToken: "kept",
      token: null,
    },
  ]);
  const { calls, secrets, buckets } = account.read();
  expect(buckets).toEqual(["bridgenet-farm"]);
  expect(secrets).toEqual({ OTHER: "x", BRIDGENET_TOKEN: token });
  expect(calls.map(({ command }) => command)).toEqual(["r2", "deploy", "list", "put", "r2", "deploy", "list"]);
  expect(JSON.stringify(calls)).not.toContain(token);
  for (const call of calls) {
    expect(call).toMatchObject({ metrics: "false", assets: expect.arrayContaining(["index.html"]) });
    expect(call.config.migrations[0].tag).toBe("v1");
    expect(call.config.triggers.crons).toEqual([`*/${cronEveryMs / 60_000} * * * *`]);
    expect(existsSync(call.cwd)).toBe(false);
  }
});

test(".dev.vars.example names the Worker's one secret, and gives it no value that could be left in place", () => {
  expect(parseEnv(readFileSync(join(root, ".dev.vars.example"), "utf8"))).toEqual({ BRIDGENET_TOKEN: "" });
});

test("a strong BRIDGENET_TOKEN becomes the admin token, and is not shown", async () => {
  const [account, token] = [accountWith(), "z".repeat(40)];
  const { code, stdout, stderr } = await account.deploy([], { BRIDGENET_TOKEN: token });
  expect([code, account.read().secrets]).toEqual([0, { BRIDGENET_TOKEN: token }]);
  expect(stdout + stderr).not.toContain(token);
});

test.each([
  ["deploy fails", "`wrangler deploy` failed"],
  ["deploy babbles", "without deploying"],
  ["list fails", "is deployed at https://bridgenet.example.workers.dev, but"],
  ["list babbles", "printed no list"],
])("when %s, no token is set", async (fault, message) => {
  const account = accountWith({ fault });
  expect(await account.deploy()).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining(message) });
  expect(account.read().secrets).toEqual({});
});

test.each([
  ["R2 is not enabled", /has not enabled R2.*Nothing was changed. Open R2/s],
  ["r2 fails", /`wrangler r2 bucket list` failed.*Nothing was changed/s],
])("when %s, nothing is changed", async (fault, message) => {
  const account = accountWith({ fault });
  expect(await account.deploy()).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(message) });
  expect(account.read().calls.map(({ words }) => words.slice(0, 3))).toEqual([["r2", "bucket", "list"]]);
});

test("each name has a bucket of its own, with a name that R2 takes", () => {
  const shipped = { name: "bridgenet", bucket: "bridgenet" };
  const names = ["bridgenet", "a", "bridgenet-a", "x".repeat(53), "x".repeat(54), "x".repeat(63)];
  const buckets = names.map((name) => bucketNameOf(name, shipped));
  expect(buckets.slice(0, 2)).toEqual(["bridgenet", "bridgenet-a"]);
  expect(new Set(buckets).size).toBe(names.length);
  for (const bucket of buckets) expect(bucket).toMatch(/^[a-z0-9][a-z0-9-]{1,61}[a-z0-9]$/);

  expect(bucketNameOf("farm", { ...shipped, name: "farm" })).toBe("bridgenet-farm");
  expect(bucketNameOf("farm", { name: "farm", bucket: "barn" })).toBe("barn");
  expect(bucketNameOf("trial", { name: "farm", bucket: "barn" })).toBe("barn-trial");
});

test("a token that may have been set is not lost", async () => {
  const account = accountWith({ fault: "put goes unanswered" });
  const { code, stderr } = await account.deploy();
  expect([code, stderr]).toEqual([1, expect.stringContaining(account.read().secrets.BRIDGENET_TOKEN)]);
});

test("a name that Cloudflare would refuse is wrong usage", async () => {
  const account = accountWith();
  expect([(await account.deploy(["--name", "My Farm"])).code, account.read().calls]).toEqual([2, []]);
});
