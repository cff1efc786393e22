import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { depthMax, splitList } from "../../../core/multicast/split.ts";
import { Random } from "../../../sim/platform/random.ts";
import { bySender, type Distance, grow, type Message, range, SENDER } from "./tree.ts";

/** How many destinations six hops reach in 0, 1, 2… levels. */
const reach = [0, 6, 42, 258, 1554, 9330];

/** Each takes the number of nodes, which count from 0. */
const geometries = {
  zeros: () => () => 0,
  equal: () => () => 2,
  line: () => (from, to) => Math.abs(from - to),
  plane: (nodes, random) => {
    const points = range(nodes).map(() => ({ x: 100 * random.next(), y: 100 * random.next() }));
    return (from, to) => Math.hypot(points[from]!.x - points[to]!.x, points[from]!.y - points[to]!.y);
  },
  clusters: (nodes, random) => {
    const places = range(nodes).map(() => random.pick([0, 0, 0, 0, 0, 1, 1, 50, 51, 300]));
    return (from, to) => Math.abs(places[from]! - places[to]!);
  },
  /** Neither symmetric nor bound by the triangle inequality. */
  lawless: (_, random) => {
    const table = range(101).map(() => random.pick([0, 1, 1, 1e6, 300 * random.next()]));
    return (from, to) => table[(7 * from + 13 * to + from * to) % table.length]!;
  },
} satisfies Record<string, (nodes: number, random: Random) => Distance>;

/** Fails if asked about anyone but the sender and the destinations. */
function distanceIn(geometry: keyof typeof geometries, size: number, seed: number): Distance {
  const distance: Distance = geometries[geometry](size + 1, new Random(seed));
  return (from, to) => {
    if (!(from >= SENDER && from < size && to >= 0 && to < size)) throw new Error(`Asked about ${from} and ${to}`);
    return distance(from + 1, to + 1);
  };
}

function expectSound(messages: Message[], size: number, depth: number, ordered: boolean): void {
  expect(messages.map(({ next }) => next).sort((left, right) => left - right)).toEqual(range(size));
  expect(messages.filter((message) => message.depth > depth)).toEqual([]);
  // Only the sender may need more than six hops, and it uses no more than it must.
  const senderMax = Math.max(6, Math.ceil(size / (1 + reach[depth - 1]!)));
  const tooWide = [...bySender(messages)].filter(([from, sent]) => sent.length > (from === SENDER ? senderMax : 6));
  expect(tooWide).toEqual([]);
  if (!ordered) return;
  const ascending = (nodes: number[]) => nodes.every((node, index) => index === 0 || nodes[index - 1]! < node);
  expect(messages.filter(({ from, next, rest }) => !ascending([from, next, ...rest]))).toEqual([]);
}

describe.each([true, false])("ordered: %s", (ordered) => {
  const geometry = fc.constantFrom(...(Object.keys(geometries) as (keyof typeof geometries)[]));

  test("any list is reached exactly once, within the bounds on width, depth and order", () => {
    const size = fc.oneof(fc.nat(50), fc.nat(400));
    fc.assert(
      fc.property(size, fc.integer({ min: 1, max: depthMax }), geometry, fc.nat(), (size, depth, geometry, seed) => {
        const distance = distanceIn(geometry, size, seed);
        expectSound(grow({ size, distance, ordered, depth, seed }), size, depth, ordered);
      }),
      { seed: 1, numRuns: 300 },
    );
  });

  test.each([1, 2, 3, 4, 5])("so is one that just fits %i levels, and one that just does not", (depth) => {
    fc.assert(
      fc.property(fc.constantFrom(0, 1), geometry, fc.nat(), (excess, geometry, seed) => {
        const size = reach[depth]! + excess;
        const distance = distanceIn(geometry, size, seed);
        expectSound(grow({ size, distance, ordered, depth, seed }), size, depth, ordered);
      }),
      { seed: 1, numRuns: depth < 4 ? 40 : 3 },
    );
  });

  test.each([Number.NaN, Infinity, -1])("a distance of %d loses nobody", (broken) => {
    for (const every of [1, 3, 50]) {
      const distance: Distance = (from, to) => ((from + to) % every === 0 ? broken : Math.abs(from - to));
      expectSound(grow({ size: 250, distance, ordered, depth: 3 }), 250, 3, ordered);
    }
  });

  const flat = { fromSender: () => 2, between: () => 2, depthLeft: depthMax, ordered, random: () => 0 };

  test("with no level left, the list still goes out, directly", () => {
    expect(splitList(range(9), { ...flat, depthLeft: 0 })).toEqual(range(9).map((next) => ({ next, rest: [] })));
  });

  test.each([0, 1 - 2 ** -53])("a random number of %d samples only destinations", (draw) => {
    for (const size of [...range(75), 256, 257, 384, 1000]) {
      const distance = distanceIn("line", size, 1);
      const hops = splitList(range(size), { ...flat, between: distance, random: () => draw });
      expect(hops.flatMap(({ next, rest }) => [next, ...rest])).toHaveLength(size);
    }
  });

  test("the same seed grows the same tree", () => {
    const multicast = { size: 300, distance: distanceIn("plane", 300, 1), ordered };
    expect(grow(multicast)).toEqual(grow(multicast));
  });
});
