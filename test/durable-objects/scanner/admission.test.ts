import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { admitted, taskBytesMax } from "../../../durable-objects/scanner/admission.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const wait = (durationMs) => new Promise<void>((resolve) => setTimeout(resolve, durationMs));

/** Tasks of different scanners. Each takes a share of the memory, and works until `end` is called with its name. */
function newIsolate() {
  const isolate = {};
  const running = new Set<string>();
  const start = (name, share, { background = false, stalls = false } = {}) =>
    admitted({ isolate, now: Date.now, sleep: wait }, { bytes: share * taskBytesMax, background }, async (sleep) => {
      for (running.add(name); running.has(name); ) await (stalls ? wait : sleep)(10);
    });
  const runningAfter = (durationMs) => vi.advanceTimersByTimeAsync(durationMs).then(() => [...running]);
  return { start, end: (name) => running.delete(name), runningAfter };
}

test("the scanners of one isolate share its memory, in order of arrival", async () => {
  const [{ start, end, runningAfter }, other] = [newIsolate(), newIsolate()];
  for (const [name, share] of Object.entries({ a: 0.5, b: 0.25, c: 0.75, d: 0.25 })) start(name, share);
  other.start("e", 1);
  expect(await runningAfter(20_000)).toEqual(["a", "b"]);
  expect(await other.runningAfter(0)).toEqual(["e"]);
  end("a");
  expect(await runningAfter(50)).toEqual(["b", "c"]);
  end("b");
  expect(await runningAfter(50)).toEqual(["c", "d"]);
});

test("background tasks run one at a time, and others pass those that wait", async () => {
  const { start, end, runningAfter } = newIsolate();
  for (const name of ["a", "b", "c"]) start(name, 0.1, { background: name !== "c" });
  expect(await runningAfter(50)).toEqual(["a", "c"]);
  end("a");
  expect(await runningAfter(50)).toEqual(["c", "b"]);
});

test("a task that stalls holds up the next for a few seconds only", async () => {
  const { start, runningAfter } = newIsolate();
  start("a", 1, { stalls: true });
  start("b", 1);
  expect(await runningAfter(4000)).toEqual(["a"]);
  expect(await runningAfter(2000)).toEqual(["a", "b"]);
});
