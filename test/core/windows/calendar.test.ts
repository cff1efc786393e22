import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { storedPlan } from "../../../core/folds/query-set.ts";
import { earliestMs, foreverMs, latestMs } from "../../../core/protocol/time.ts";
import * as bounds from "../../../core/windows/bounds.ts";
import { offsetAt } from "../../../core/windows/zones.ts";

const [minute, hour, day] = [60_000, 3_600_000, 86_400_000];
const zones = ["Europe/Oslo", "America/New_York", "America/Santiago", "Asia/Kathmandu", "Australia/Lord_Howe"];
const windowOf = (text, zone) => storedPlan(`SELECT COUNT(*) FROM s WINDOW ${text} TIME ZONE '${zone}'`).window;
const iso = (time) => new Date(time).toISOString();

/** What `Intl` says that a zone's clocks show at each quarter of an hour, from the last days of 2023 to the first of 2026. */
function clockOf(timeZone) {
  const format = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "short" });
  const shown = (time) => Date.parse(`${format.format(time).replace(" ", "T")}Z`);
  const ticks = [];
  for (let start = Date.UTC(2023, 11, 20); start < Date.UTC(2026, 0, 10); start += day) {
    const first = shown(start);
    const isSteady = shown(start + day) === first + day;
    for (let time = start; time < start + day; time += 15 * minute)
      ticks.push({ time, wall: isSteady ? first + time - start : shown(time) });
  }
  return ticks;
}

const monthOf = (wall) => 12 * new Date(wall).getUTCFullYear() + new Date(wall).getUTCMonth();
/** Each numbers the local periods. The first Monday was the fifth day. */
const periods = {
  "6h": (wall) => Math.floor(wall / (6 * hour)),
  "1d": (wall) => Math.floor(wall / day),
  "1w": (wall) => Math.floor((wall / day - 4) / 7),
  "1mo": monthOf,
  "3mo": (wall) => Math.floor(monthOf(wall) / 3),
  "1y": (wall) => new Date(wall).getUTCFullYear(),
};

describe.each([...zones, "UTC"])("for every day of 2024 and 2025 in %s", (zone) => {
  const ticks = clockOf(zone);
  function edgesOf(period) {
    let reached = periods[period](ticks[0].wall);
    return ticks.flatMap(({ time, wall }) => {
      if (periods[period](wall) <= reached) return [];
      reached = periods[period](wall);
      return time;
    });
  }

  /** Window `index` must run from that edge to the one `count` later. */
  function expectWindows(window, edges, count) {
    const wrong = edges.slice(0, -count).filter((start, index) => {
      const [next, end] = [edges[index + 1], edges[index + count]];
      const holding = [...bounds.startsHolding(window, end - 1)];
      return !(
        [start, (start + next) / 2, next - 1].every((time) => bounds.lastStartBy(window, time) === start) &&
        bounds.startAfter(window, start) === next &&
        bounds.endOfWindow(window, start) === end &&
        bounds.startOfWindow(window, end) === start &&
        bounds.windowsBetween(window, edges[0], start) === index &&
        holding.join() === edges.slice(index, index + count).join()
      );
    });
    expect(edges.length).toBeGreaterThan(count + 1);
    expect(wrong.map(iso)).toEqual([]);
  }

  test.each([
    ...Object.keys(periods).map((period) => [period, period, 1]),
    ["7d", "1d", 7],
    ["1d", "6h", 4],
    ["2w", "1w", 2],
    ["1y", "1mo", 12],
  ])("%s EVERY %s agrees with Intl", (length, every, count) => {
    expectWindows(windowOf(`${length} EVERY ${every}`, zone), edgesOf(every), count);
  });

  test("an hour starts when the clocks show one, or jump to the next", () => {
    const hourOf = (tick) => Math.floor(tick.wall / hour);
    const starts = ticks.filter(
      (tick, at) => at > 0 && (tick.wall % hour === 0 || hourOf(tick) > hourOf(ticks[at - 1])),
    );
    expectWindows(
      windowOf("1h", zone),
      starts.map(({ time }) => time),
      1,
    );
  });
});

test.each([
  ["1d", "Europe/Oslo", "2025-03-30T12:00Z", "2025-03-29T23:00Z", 23],
  ["1d", "Europe/Oslo", "2025-10-26T12:00Z", "2025-10-25T22:00Z", 25],
  ["1d", "America/Santiago", "2025-09-07T12:00Z", "2025-09-07T04:00Z", 23],
  ["1d", "America/Havana", "2025-11-02T05:30Z", "2025-11-02T04:00Z", 25],
  ["1d", "Australia/Lord_Howe", "2025-04-06T00:00Z", "2025-04-05T13:00Z", 24.5],
  // The clocks went back from a minute past midnight.
  ["1d", "America/St_Johns", "2006-10-29T03:00Z", "2006-10-29T02:30Z", 25],
  ["2h", "Europe/Oslo", "2025-10-26T01:30Z", "2025-10-26T00:00Z", 3],
  ["25h EVERY 1d", "Europe/Oslo", "2025-07-01T12:00Z", "2025-06-30T22:00Z", 25],
  ["3h EVERY 2h", "Europe/Oslo", "2025-03-30T01:30Z", "2025-03-30T01:00Z", 2],
  ["1mo", "Europe/Oslo", "9024-03-15T00:00Z", "9024-02-29T23:00Z", 31 * 24 - 1],
])("WINDOW %s in %s at %s starts at %s and has %d hours", (text, zone, time, start, hours) => {
  const window = windowOf(text, zone);
  const from = Date.parse(start);
  expect(bounds.spanOfWindow(window, bounds.lastStartBy(window, Date.parse(time)))).toEqual({
    from,
    to: from + hours * hour,
  });
});

test("the day that Samoa skipped is no window", () => {
  const window = windowOf("1d", "Pacific/Apia");
  const jump = Date.parse("2011-12-30T10:00Z");
  expect(bounds.endOfWindow(window, jump - day)).toBe(jump);
  expect(bounds.endOfWindow(window, jump)).toBe(jump + day);
  expect(bounds.startBefore(window, jump)).toBe(jump - day);
  expect(bounds.startOfWindow(window, jump)).toBe(jump - day);
  expect([...bounds.startsHolding(window, jump)]).toEqual([jump]);
});

test("offsets are those of Intl in any year", () => {
  const anyTime = fc.oneof(fc.integer({ min: earliestMs, max: latestMs }), fc.integer({ min: -4e12, max: 5e12 }));
  fc.assert(
    fc.property(fc.constantFrom(...zones, "Africa/Casablanca", "Asia/Gaza"), anyTime, (timeZone, time) => {
      const text = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" }).format(time);
      const [, sign = "+", hours = 0, minutes = 0, seconds = 0] = /GMT(?:(.)(\d\d):(\d\d)(?::(\d\d))?)?/.exec(text);
      const offsetMs = hours * hour + minutes * minute + seconds * 1000;
      expect(offsetAt(timeZone, time)).toBe(sign === "+" ? offsetMs : -offsetMs);
    }),
    { numRuns: 500 },
  );
});

describe("the laws of bounds", () => {
  const texts = [
    ...["15m", "45m", "1h", "90m", "2h", "1d", "2d", "1w", "1mo", "5mo", "1y"],
    ...["3h EVERY 2h", "121m EVERY 2h", "1d EVERY 1h", "7d EVERY 1d", "10d EVERY 1w", "3mo EVERY 2mo"],
  ];
  const changes = [
    ["Europe/Oslo", "2025-03-30T01:00Z"],
    ["Europe/Oslo", "2025-10-26T01:00Z"],
    ["America/Santiago", "2025-09-07T04:00Z"],
    ["America/Santiago", "2025-04-06T03:00Z"],
    ["Australia/Lord_Howe", "2025-10-04T15:30Z"],
    ["Australia/Lord_Howe", "2025-04-05T15:00Z"],
    ["Antarctica/Troll", "2025-03-30T01:00Z"],
    ["Antarctica/Troll", "2025-10-26T01:00Z"],
    ["Pacific/Apia", "2011-12-30T10:00Z"],
    ["Pacific/Kwajalein", "1969-09-30T13:00Z"],
    ["Asia/Kathmandu", "1970-01-01T00:00Z"],
    ["America/New_York", iso(earliestMs)],
    ["Europe/Oslo", iso(latestMs)],
    ["UTC", iso(earliestMs)],
  ];
  const distance = fc.tuple(
    fc.constantFrom(15 * minute, 6 * hour),
    fc.integer({ min: -12, max: 12 }),
    fc.constantFrom(0, -1, -0.5),
  );

  test("windows and panes tile time, around any change of the clocks", () => {
    fc.assert(
      fc.property(
        fc.constantFrom(...texts),
        fc.constantFrom(...changes),
        distance,
        (text, [zone, at], [unit, count, ms]) => {
          const [window, time] = [windowOf(text, zone), Date.parse(at) + unit * count + ms];
          const start = bounds.lastStartBy(window, time);
          const [next, end] = [bounds.startAfter(window, start), bounds.endOfWindow(window, start)];
          expect(start <= time && time < next && next <= end).toBe(true);
          expect(bounds.isWindowOf(window, { start, end })).toBe(true);
          expect(bounds.startBefore(window, next)).toBe(start);
          expect(bounds.firstStartFrom(window, start + 1)).toBe(next);
          expect(bounds.endOfWindow(window, bounds.startOfWindow(window, end))).toBe(end);
          // Two overlapping windows share their end if the clocks jump over the time between.
          if (bounds.endOfWindow(window, next) > end) expect(bounds.startOfWindow(window, end)).toBe(start);

          const ended = bounds.lastEndingBy(window, time);
          expect(bounds.endOfWindow(window, ended)).toBeLessThanOrEqual(time);
          expect(bounds.endOfWindow(window, bounds.startAfter(window, ended))).toBeGreaterThan(time);

          const pane = bounds.spanOfPane(window, bounds.paneStartAt(window, time));
          expect(start <= pane.from && pane.from <= time && time < pane.to && pane.to <= next).toBe(true);
          expect(bounds.wholePanes(window, { from: start, to: end })).toEqual({ from: start, to: end });

          const { shortestMs, longestMs } = bounds.lengthsOf(window);
          expect(shortestMs <= end - start && end - start <= longestMs).toBe(true);
        },
      ),
      { numRuns: 4000 },
    );
  });

  test.each(texts)("WINDOW %s keeps infinite times, and steps through extreme ones", (text) => {
    const window = windowOf(text, "Europe/Oslo");
    const { lastStartBy, firstStartFrom, startAfter, startBefore, endOfWindow, startOfWindow, lastEndingBy } = bounds;
    for (const move of [lastStartBy, firstStartFrom, startAfter, startBefore, endOfWindow, startOfWindow, lastEndingBy])
      for (const time of [Infinity, -Infinity]) expect(move(window, time)).toBe(time);
    expect(bounds.windowsBetween(window, Infinity, lastStartBy(window, 0))).toBe(-Infinity);
    for (const time of [earliestMs - foreverMs, latestMs + foreverMs, -8.9e15, 8.9e15]) {
      const start = lastStartBy(window, time);
      expect(start <= time && time < startAfter(window, start)).toBe(true);
    }
  });
});
