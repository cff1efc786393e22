import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { startCron } from "../../../cli/serve/cron.ts";
import { Run, run, serve, start } from "../../support/cli.ts";
import { directoryWith, listen } from "../../support/fixtures.ts";
import { eventually } from "../../support/server.ts";

const expectGone = (url) => eventually(() => expect(fetch(`${url}/health`)).rejects.toThrow());

test("the banner's commands work as printed, and the demo runs again on its directory", async () => {
  const cwd = directoryWith();
  const first = start(["serve", "--demo"], { cwd, env: { PORT: "0" } });
  await eventually(() => expect(first.stdout).toContain("Ctrl-C"));
  expect(first.stdout).toContain("synthetic");
  const shell = (pattern, more = "") => new Run("sh", ["-c", pattern.exec(first.stdout)[0] + more], { cwd }).ended;
  expect(JSON.parse((await shell(/curl .*/)).stdout)).toMatchObject({ accepted: 1 });
  expect(await shell(/.* watch .*/, " --count 1 --json")).toMatchObject({ values: [{ query: "demo_sites" }] });
  expect(statSync(join(cwd, ".bridgenet/token")).mode & 0o777).toBe(0o600);
  first.signalGroup("SIGINT");
  expect(await first.ended).toMatchObject({ code: 0, stderr: "" });

  const second = await serve(["--demo", "--port", "0"], { cwd });
  expect(first.stdout).toContain(second.token);
  const watched = run(["watch", "demo", "--count", "1", "--json", "--url", second.url], { cwd });
  const { values } = await Promise.race([watched, second.faulted]);
  expect(values).toMatchObject([{ source: expect.stringMatching(/^[a-z]+-\d\d$/), synthetic: true }]);
  second.child.kill("SIGTERM");
  expect(await second.ended).toMatchObject({ code: 0, stderr: "" });
  await expectGone(second.url);
});

test("a server runs the cron trigger, keeps a second off its directory, and fails when its workerd dies", async () => {
  const words = ["--port", "0", "--data", directoryWith()];
  const first = await serve(words);
  // It has had no request, so only the cron trigger can have woken this object.
  await eventually(() => expect(readdirSync(join(first.data, "bridgenet-Watchdog")).join()).toMatch(/[\da-f]{64}/));
  expect(await run(["serve", ...words])).toMatchObject({ code: 1, stderr: expect.stringContaining("Another server") });
  process.kill(first.workerdPid, "SIGKILL");
  expect(await first.ended).toMatchObject({ code: 1, stderr: "error: workerd stopped unexpectedly (SIGKILL).\n" });
});

test("the cron trigger runs at once as on the hour, and then every ten minutes", async () => {
  vi.useFakeTimers({ now: Date.UTC(2026, 0, 1, 9, 43) });
  onTestFinished(() => vi.useRealTimers());
  const runs = [];
  const scheduled = async ({ scheduledTime }) => runs.push(scheduledTime.toISOString().slice(11, 16));
  const stop = startCron({ getWorker: async () => ({ scheduled }) });
  await vi.advanceTimersByTimeAsync(30 * 60_000);
  stop();
  await vi.advanceTimersByTimeAsync(30 * 60_000);
  expect(runs).toEqual(["09:00", "09:50", "10:00", "10:10"]);
});

test("a port in use", async () => {
  const { port } = await listen();
  const { code, stderr } = await run(["serve", "--port", String(port), "--data", directoryWith()]);
  expect([code, stderr]).toEqual([1, `error: Port ${port} is in use. Stop what has it, or choose another --port.\n`]);
});
