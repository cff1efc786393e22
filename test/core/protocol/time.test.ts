import { expect, test } from "vitest";
import { parseIsoTime } from "../../../core/formats/time/iso.ts";
import { nearestRegion } from "../../../core/protocol/regions.ts";
import { earliestMs, formatDuration, formatTime, latestMs, parseDuration } from "../../../core/protocol/time.ts";

test("durations", () => {
  expect(["500ms", "30s", "1.1s", "1h30m", "1d", "0s"].map(parseDuration)).toEqual([
    500, 30_000, 1100, 5_400_000, 86_400_000, 0,
  ]);
  for (const text of ["", "5", "-1s", "1 s", "1w", "0.5ms", `${"9".repeat(30)}d`])
    expect(parseDuration(text)).toBeUndefined();
  expect([0, 750, 1_200_000, 7_500_400, 3_600_900].map(formatDuration)).toEqual(["0s", "750ms", "20m", "2h5m", "1h"]);
});

test("ISO times", () => {
  const midnight = Date.UTC(2020, 0, 1);
  for (const text of ["2020-01-01", "2020-01-01T00:00", "2020-01-01 05:30:00+0530", "2019-12-31T23:00:00.000-01"]) {
    expect(parseIsoTime(text)).toBe(midnight);
  }
  expect(parseIsoTime("2020-01-01T00:00:00.0015Z")).toBe(midnight + 1.5);
  expect(parseIsoTime("2020-01-01 01:00 +01")).toBe(midnight);
  for (const text of ["2020-02-30", "2020-01-01T25:00", "1 Jan 2020"]) expect(parseIsoTime(text)).toBeUndefined();
  for (const clock of ["24:00", "23:59:60", "12:00:00,5"]) {
    expect(parseIsoTime(`2020-01-01T${clock}`)).toBeUndefined();
  }
  // Stored SQL may hold any offset of two digits.
  expect(["2020-01-02T01:00+25:00", "2019-12-31T23:00-00:60"].map(parseIsoTime)).toEqual([midnight, midnight]);
});

test("the nearest region", () => {
  const places = {
    wnam: [47.6, -122.3],
    enam: [43.7, -79.4],
    weur: [57.1, -2.1],
    apac: [35.7, 139.7],
    oc: [-36.8, 174.8],
    sam: [-12, -77],
  };
  for (const [region, [latitude, longitude]] of Object.entries(places))
    expect(nearestRegion(latitude, longitude)).toBe(region);
});

test("a time goes out as Date writes it, whatever went before it", () => {
  const times = [0, 7, 999.999, 1000, 42, -0.5, -1, -1000, -1001, 1_767_225_600_050, earliestMs, latestMs - 1];
  expect(times.map(formatTime)).toEqual(times.map((timeMs) => new Date(Math.floor(timeMs)).toISOString()));
});
