import { describe, expect, test } from "vitest";
import { Random } from "../../../sim/platform/random.ts";
import { bySender, grow, type Message, range, SENDER } from "./tree.ts";

/** Median round trips in ms between wnam, enam, weur, eeur, apac and oc, from cloudping.co (2025). */
const roundTrips = [[], [64], [148, 78], [153, 93, 18], [170, 219, 170, 161], [139, 200, 266, 252, 95]];

describe.each([
  { ordered: true, withinMs: 2 },
  { ordered: true, withinMs: 0 },
  { ordered: false, withinMs: 2 },
])("ordered: $ordered, $withinMs ms within a region", ({ ordered, withinMs }) => {
  function multicast(home: number, regions: number[]) {
    const regionOf = (node: number) => (node === SENDER ? home : regions[node]!);
    const distance = (from: number, to: number) => {
      const [here, there] = [regionOf(from), regionOf(to)];
      return here === there ? withinMs : roundTrips[Math.max(here, there)]![Math.min(here, there)]!;
    };
    const messages = grow({ size: regions.length, distance, ordered });
    return { messages, crossings: messages.filter(({ from, next }) => regionOf(from) !== regionOf(next)).length };
  }
  const depthOf = (messages: Message[]) => Math.max(...messages.map(({ depth }) => depth));
  const allIn = (region: number, size: number) => range(size).map(() => region);

  test.each([1, 2, 3, 4, 5, 6])("%i in the sender's own region go direct", (size) => {
    expect(depthOf(multicast(0, allIn(0, size)).messages)).toBe(1);
  });

  test("a few at home go direct, though many are abroad", () => {
    const { messages } = multicast(0, [...allIn(4, 50), ...allIn(2, 50), ...allIn(0, 3)]);
    expect(messages.filter(({ next }) => next >= 100).map(({ from }) => from)).toEqual([SENDER, SENDER, SENDER]);
  });

  test.each([
    [7, 2],
    [42, 2],
    [43, 3],
    [258, 3],
    [1000, 4],
  ])("%i in one region take %i levels, in even subtrees, and one more from abroad", (size, depth) => {
    const { messages } = multicast(0, allIn(0, size));
    expect(depthOf(messages)).toBe(depth);
    for (const sent of bySender(messages).values()) {
      const sizes = sent.map(({ rest }) => rest.length);
      expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThanOrEqual(1);
    }
    const abroad = multicast(4, allIn(0, size));
    expect(abroad.crossings).toBe(1);
    expect(depthOf(abroad.messages)).toBeLessThanOrEqual(depth + 1);
  });

  test.each([
    [5, 100],
    [30, 100],
    [200, 40],
    [1000, 10],
  ])("%i spread unevenly cross about once for each region abroad", (size, trials) => {
    const extras = range(trials).map((seed) => {
      const random = new Random(seed);
      const weighted = range(6).flatMap((region) => allIn(region, random.pick([1, 5, 50])));
      const regions = range(size).map(() => random.pick(weighted));
      const home = seed % 6;
      return multicast(home, regions).crossings - new Set(regions.filter((region) => region !== home)).size;
    });
    expect(Math.max(...extras)).toBeLessThanOrEqual(1);
    expect(extras.filter((extra) => extra > 0).length).toBeLessThanOrEqual(trials / 10);
  });

  test.each(range(6))("from region %i, a list sorted by region crosses five times", (home) => {
    const regions = range(6).flatMap((region) => allIn(region, 40));
    expect(multicast(home, regions).crossings).toBe(5);
  });
});
