import { describe, expect, test } from "vitest";
import { cloudflareGeography } from "../../../core/cost-space/cloudflare-geography.ts";
import { estimateMs } from "../../../core/cost-space/coordinates/vivaldi.ts";
import { CostSpace, unknownMs } from "../../../core/cost-space/space.ts";
import { hosts, regions } from "../../../core/protocol/regions.ts";
import { networkMapOf } from "../../../sim/experiments/placement/survey.ts";
import { scatter, scatteredMap } from "./support.ts";

const { seed } = cloudflareGeography;
const space = CostSpace.of(seed);

describe("the seed", () => {
  test("has every region, and both ends of a pair agree", () => {
    expect(seed.hosts.map(({ location }) => location)).toEqual(hosts);
    expect([...seed.hosts, ...seed.clients].map(({ location }) => location)).toEqual(regions);
    for (const from of seed.hosts) {
      for (const to of seed.hosts) expect(from.roundTripsMs[to.location]).toBe(to.roundTripsMs[from.location]);
    }
  });

  test("has coordinates that fit its figures", () => {
    const errors = [...seed.hosts, ...seed.clients].flatMap(({ coordinate, roundTripsMs }) =>
      Object.entries(roundTripsMs).map(([to, ms]) =>
        Math.abs(estimateMs(coordinate, space.coordinateOf(to)!) / ms - 1),
      ),
    );
    expect(errors.toSorted((left, right) => left - right)[errors.length >> 1]).toBeLessThan(0.06);
    expect(Math.max(...errors)).toBeLessThan(0.21);
  });
});

describe("a round trip", () => {
  test("is measured by either end, or else estimated", () => {
    expect([space.roundTripMs("sam", "enam"), space.roundTripMs("enam", "sam")]).toEqual([115, 115]);
    expect(space.roundTripMs("sam", "me")).toBe(estimateMs(space.coordinateOf("sam")!, space.coordinateOf("me")!));
  });

  test("is the mean when the ends disagree", () => {
    const networkMap = networkMapOf(scatter(2, 1), [Float64Array.of(0, 10), Float64Array.of(20, 0)]);
    expect(CostSpace.of(networkMap).roundTripMs("0", "1")).toBe(15);
  });

  test("is nothing to the same place, and large to an unknown one", () => {
    expect([space.roundTripMs("oc", "oc"), space.roundTripMs("moon", "moon")]).toEqual([0, 0]);
    expect([space.roundTripMs("oc", "moon"), space.roundTripMs("oc", "constructor")]).toEqual([unknownMs, unknownMs]);
  });
});

describe("the hosts near a location", () => {
  test("come nearest first", () => {
    expect(space.hostsNear("weur", 3)).toEqual(["weur", "eeur", "enam"]);
    expect(space.hostsNear("me", 9)).toEqual(["apac", "eeur", "weur", "oc", "enam", "wnam"]);
    expect(space.hostsNear("moon", 2)).toHaveLength(2);
  });

  test("are those that a scan finds, among 32", () => {
    const { hosts: sites } = scatteredMap(32, 1);
    const estimated = CostSpace.of(networkMapOf(sites.map(({ coordinate }) => coordinate)));
    for (const { location, roundTripsMs } of sites) {
      const scanned = Object.keys(roundTripsMs).sort((left, right) => roundTripsMs[left]! - roundTripsMs[right]!);
      expect(estimated.hostsNear(location, 5)).toEqual(scanned.slice(0, 5));
    }
  });
});

test("a network map is indexed once", () => {
  expect(CostSpace.of(seed)).toBe(space);
  expect(CostSpace.of({ ...seed })).not.toBe(space);
});
