import { expect, test, vi } from "vitest";
import { OneAtATime } from "../../runtime/one-at-a-time.ts";

test("callers that overlap share one run, and a later caller starts another", async () => {
  const task = new OneAtATime();
  let runs = 0;
  const work = async () => ++runs;
  expect(await Promise.all([task.run(work), task.run(work)])).toEqual([1, 1]);
  expect(await task.run(work)).toBe(2);
});

test("a run that fails, before its first await or after, lets the next start", async () => {
  const task = new OneAtATime();
  const throwing = () => {
    throw new Error("at once");
  };
  await expect(task.run(throwing)).rejects.toThrow("at once");
  await expect(task.run(() => Promise.reject(new Error("later")))).rejects.toThrow("later");
  expect(await task.run(async () => "done")).toBe("done");
});

test("background work that asks for itself before its first await is not started twice", async () => {
  const task = new OneAtATime();
  const port = { background: vi.fn() };
  const work = vi.fn(async () => task.start(port, work));
  task.start(port, work);
  await port.background.mock.calls[0][0];
  expect([work.mock.calls.length, port.background.mock.calls.length, task.busy]).toEqual([1, 1, false]);
});
