import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { endpointOf } from "../../cli/endpoint.ts";
import { environmentFor, run } from "../support/cli.ts";
import { directoryWith, listen } from "../support/fixtures.ts";
import { useServer } from "../support/server.ts";

const api = useServer();

test.each([
  [["sned"], 2, "Did you mean send?"],
  [["serve", "--port", "http"], 2, "from 0 to 65535"],
  [["replay", "a.csv", "--speed", "2"], 2, "--speed needs a --stream"],
  [["send", "s", "v=1", "--input-timezone", "Oslo"], 2, "IANA"],
  [["send", "s", "v=1", "--url", "localhost:8787"], 2, "not a server's URL"],
  [["send", "s", "absent.csv"], 1, "Cannot read absent.csv: no such file or directory."],
  [["send", "s", "v=1", "--token", "wrong"], 1, "That token is not valid. Check BRIDGENET_TOKEN"],
  [["watch", "SELECT * FROM s", "--token", "wrong"], 1, "Check BRIDGENET_TOKEN"],
  [["queries", "put", "q", "SELECT COUNT(*)\nFROM s WINDOW soon"], 1, "\n  FROM s WINDOW soon\n                ^\n"],
  [["queries", "explain", "absent"], 1, 'There is no query called "absent".'],
  [["alerts", "put", "a", "--query", "q"], 2, "Give --query and --when, or --stream and --silent."],
  [["alerts", "put", "a", "--stream", "s", "--silent", "1m", "--for", "1m"], 2, "cannot be used with"],
  [["alerts", "watch", "absent"], 1, 'There is no alert called "absent".'],
  [["watch", "absent"], 1, 'There is no query called "absent".'],
  [
    ["replay", "a.csv", "--sql", "SELECT COUNT(*)\nFROM s WINDOW soon"],
    1,
    "\n  FROM s WINDOW soon\n                ^\n",
  ],
])("%j exits with %i", async (words, expectedCode, message) => {
  const { code, stdout, stderr } = await run(words, { env: environmentFor(api) });
  expect(stderr).toContain(message);
  expect(stderr).not.toMatch(/^\s+at /m);
  expect([code, stdout]).toEqual([expectedCode, ""]);
});

test("a server that is down", async () => {
  const { server, url } = await listen();
  server.close();
  for (const words of [
    ["send", "s", "v=1"],
    ["watch", "SELECT * FROM s"],
  ]) {
    const { code, stderr } = await run(words, { env: environmentFor({ url }) });
    expect([code, stderr]).toEqual([1, expect.stringContaining(`Cannot reach ${url}: connection refused.`)]);
  }
});

test("the kept token is offered to loopback only", () => {
  const directory = directoryWith();
  mkdirSync(join(directory, ".bridgenet"));
  writeFileSync(join(directory, ".bridgenet/token"), "kept\n");
  const before = process.cwd();
  process.chdir(directory);
  onTestFinished(() => process.chdir(before));
  expect(endpointOf({})).toEqual({ url: "http://127.0.0.1:8787", token: "kept" });
  expect(() => endpointOf({ url: "http://127.0.0.1.invalid" })).toThrow("There is no token");
});
