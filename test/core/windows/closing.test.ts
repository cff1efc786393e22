import { expect, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { never } from "../../../core/protocol/time.ts";
import { WindowClosing } from "../../../core/windows/closing.ts";

/** Closes all that is due, in windows of 30 that start every 10. Returns the starts published, and "gap" for a skip. */
function closeThrough(watermark, { withData, emptyFrom = never }) {
  const state = { closedThrough: 20, revise: [] };
  const closing = new WindowClosing({ lengthMs: 30, everyMs: 10 }, state);
  const published = [];
  for (;;) {
    const start = closing.nextToClose(watermark, {
      firstWithData: () => withData.find((each) => each >= closing.firstOpen) ?? never,
      firstEmpty: Math.max(closing.firstOpen, emptyFrom),
      skipped: () => published.push("gap"),
    });
    if (start === undefined) break;
    published.push(start);
    closing.markClosed(start);
  }
  expect(state.closedThrough).toBe(watermark);
  return published;
}

test("a window closes once the watermark reaches its end", () => {
  expect(closeThrough(79, { withData: [10, 50, 60] })).toEqual([10]);
  expect(closeThrough(80, { withData: [10, 50, 60] })).toEqual([10, 50]);
});

test("empty windows are published from the first that is wanted", () => {
  expect(closeThrough(80, { withData: [10], emptyFrom: 30 })).toEqual([10, 30, 40, 50]);
});

test("a run of empty windows past the limit becomes one gap", () => {
  const last = 10 * limits.emptyWindowsMax;
  expect(closeThrough(last + 30, { withData: [last], emptyFrom: 0 })).toHaveLength(limits.emptyWindowsMax + 1);
  expect(closeThrough(last + 50, { withData: [last + 10], emptyFrom: 0 })).toEqual(["gap", last + 10, last + 20]);
});

test("a revision waits longer for an older window, and for one that was revised before", () => {
  const waitMs = (ageMs, revisionsSoFar) => {
    const closing = new WindowClosing({ lengthMs: 30, everyMs: 10 }, { closedThrough: 30, revise: [] });
    closing.reviseAfterWait(0, 30 + ageMs, revisionsSoFar);
    return closing.revisions.next().dueAt - 30 - ageMs;
  };
  expect([waitMs(600_000, 1), waitMs(86_400_000, 1), waitMs(600_000, 2)]).toEqual([2000, 29_000, 9000]);
  expect([waitMs(600_000, 100), waitMs(86_400_000, 100)]).toEqual([300_000, 900_000]);
});
