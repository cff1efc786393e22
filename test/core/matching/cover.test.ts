import { expect, test } from "vitest";
import { compareValues } from "../../../core/aggregates/order.ts";
import type { Batch } from "../../../core/batch/batch.ts";
import { axisOf } from "../../../core/matching/cover/axis.ts";
import { type Box, boxesMax } from "../../../core/matching/cover/boxes.ts";
import { isRange, type Span, startOf } from "../../../core/matching/cover/spans.ts";
import { filterOf } from "../../../core/matching/filter.ts";
import type { Value } from "../../../core/protocol/data/reading.ts";
import { valueAt } from "../../../core/sql/evaluate/cursor.ts";
import { Random } from "../../../sim/platform/random.ts";
import { coverWhere, numbered, randomBatch, randomCondition, scan, several, subscriptionOf } from "./support.ts";

function isIn(value: Value, span: Span): boolean {
  if (!isRange(span)) return value === span;
  return compareValues(startOf(span), value) <= 0 && compareValues(value, span.to) < 0;
}

function holds(cover: Box[], batch: Batch, row: number): boolean {
  return cover.some((box) =>
    box.every(({ field, spans }) => spans.some((span) => isIn(valueAt(batch, axisOf(batch, field), row), span))),
  );
}

/** Returns how many rows match. */
function expectCovered(where: string, batch: Batch): number {
  const subscription = subscriptionOf(where);
  const rows = scan(subscription, batch);
  const missed = rows.filter((row) => !holds(subscription.filter.cover, batch, row));
  expect(missed, where).toEqual([]);
  return rows.length;
}

// Deployments hold this form in storage. A change that fails here needs a reader for the old one.
test("a filter's stored form", () => {
  const { filter, plan } = subscriptionOf(
    "source IN (7, 'b') AND T > 1 AND u <= -2 OR n LIKE 'ab%' AND ok AND v IS NULL OR DISTANCE_KM(y, x, 60, 10) < 5",
  );
  const made = filterOf(filter.sql, plan);
  expect(made).toStrictEqual(filter);
  expect(Object.keys(made)).toEqual(["sql", "cover", "version"]);
  expect(made.cover).toEqual(
    JSON.parse(`[
      [{"field": "y", "spans": [{"to": -90}, {"from": 90.00000000000001, "to": ""}]}],
      [{"field": "T", "spans": [{"from": 1.0000000000000002, "to": ""}]},
       {"field": "source", "spans": ["7", "b"]},
       {"field": "u", "spans": [{"to": -1.9999999999999998}]}],
      [{"field": "n", "spans": [{"from": "ab", "to": "ac"}]},
       {"field": "ok", "spans": [true]},
       {"field": "v", "spans": [null]}],
      [{"field": "x", "spans": [{"to": -180}, {"from": 9.9098, "to": 10.0902}, {"from": 180.00000000000003, "to": ""}]},
       {"field": "y", "spans": [{"from": 59.9549, "to": 60.0451}]}]
    ]`),
  );
});

test("a cover holds every reading that matches", () => {
  const random = new Random(1);
  const batches = several(10, () => randomBatch(random, 60));
  const counts = several(2000, () => expectCovered(randomCondition(random), random.pick(batches)));
  expect(counts.filter((count) => count > 0).length).toBeGreaterThan(800);
});

test("a circle's cover holds its rim, at the poles and the antimeridian too", () => {
  const random = new Random(1);
  const radians = Math.PI / 180;
  let matchCount = 0;
  for (let circle = 0; circle < 300; circle++) {
    const latitude = random.pick([90, -89.99, 80, 0, 180 * random.next() - 90]);
    const longitude = random.pick([180, -179.99, 350, 360 * random.next() - 180]);
    const radiusKm = 20_000 * random.next() ** 6;
    const arc = (radiusKm / 6371.0088) * (1 - 1e-9);
    const rim = several(72, (step) => {
      const [from, bearing] = [latitude * radians, 5 * step * radians];
      const up = Math.sin(from) * Math.cos(arc) + Math.cos(from) * Math.sin(arc) * Math.cos(bearing);
      const out = Math.cos(from) * Math.cos(arc) - Math.sin(from) * Math.sin(arc) * Math.cos(bearing);
      const east = Math.atan2(Math.sin(bearing) * Math.sin(arc), out) / radians;
      return { lat: Math.asin(up) / radians, lon: ((longitude + east + 540) % 360) - 180 };
    });
    matchCount += expectCovered(`DISTANCE_KM(lat, lon, ${latitude}, ${longitude}) <= ${radiusKm}`, numbered(rim));
  }
  expect(matchCount).toBeGreaterThan(0.7 * 300 * 72);
});

test.each<[string, string, Span[]]>([
  ["-5 <= t AND 3 > t", "t", [{ from: -5, to: 3 }]],
  ["NOT (t < 1 OR t >= 2)", "t", [{ from: 1, to: 2 }]],
  ["t BETWEEN 4 AND 4", "t", [4]],
  ["t IN (3, 1, NULL, 3) OR t = 2", "t", [1, 2, 3]],
  ["t IS NOT NULL", "t", [{ to: null }]],
  ["id = '07'", "id", [7, "07"]],
  ["id LIKE '07%'", "id", [{ to: "" }, { from: "07", to: "08" }]],
  ["day LIKE '2026-%'", "day", [{ from: "2026-", to: "2026." }]],
  ["source LIKE '07%'", "source", [{ from: "07", to: "08" }]],
  ["NOT ok", "ok", [false]],
  ["id = 9007199254740993", "id", [9007199254740992, "9007199254740993"]],
  ["SOURCE IN (1.50, 9007199254740993)", "source", ["1.5", "9007199254740993"]],
  ["time >= '1970-01-01T00:00:01Z'", "time", [{ from: 1000, to: "" }]],
  ["name >= 'm'", "name", [{ from: "m", to: false }]],
  ["name LIKE 'a!_b' ESCAPE '!'", "name", ["a_b"]],
  ["__proto__ = 1 AND ABS(t) > 1", "__proto__", [1]],
])("the cover of %s", (where, field, spans) => {
  expect(coverWhere(where)).toEqual([[{ field, spans }]]);
});

test("a cover is empty if nothing can match, and one free box if anything may", () => {
  for (const where of ["FALSE", "t = NULL", "t > 2 AND t <= 2", "t > 1 AND t > 'x'"]) {
    expect(coverWhere(where), where).toEqual([]);
  }
  for (const where of [undefined, "t > u", "t = 1 OR ABS(u) = 1", "DISTANCE_KM(lat, lon, 0, 0) > 5"]) {
    expect(coverWhere(where), where).toEqual([[]]);
  }
});

test("ANDs of ORs make few boxes, which still hold their readings", () => {
  const where = `source = 's' AND ${several(200, (n) => `(a${n} = 1 OR b${n} = 1)`).join(" AND ")}`;
  const cover = coverWhere(where);
  expect(cover.length).toBeLessThanOrEqual(boxesMax);
  for (const box of cover) expect(box).toContainEqual({ field: "source", spans: ["s"] });
  const random = new Random(1);
  const readings = several(20, () => Object.fromEntries(several(200, (n) => [random.pick(["a", "b"]) + n, 1])));
  expect(expectCovered(where, numbered(readings))).toBe(20);
});

test("long lists stay whole, and are not copied into many boxes", () => {
  const sources = several(1000, (n) => `s${n}`).sort();
  const term = { field: "source", spans: sources };
  const choices = several(20, (n) => `f${n} = 1`).join(" OR ");
  expect(coverWhere(`source IN ('${sources.join("', '")}') AND (${choices})`)).toEqual([[term]]);
  const pairs = sources.map((source, n) => `source='${source}' AND ${n % 2 ? "t" : "u"}>1`).join(" OR ");
  expect(coverWhere(pairs)).toEqual([[term]]);
  expect(expectCovered(pairs, numbered([{ source: "s0", u: 2 }]))).toBe(1);
});
