import fc from "fast-check";
import { expect, test } from "vitest";
import { coarsened, union, within, without } from "../../../core/archive/spans.ts";

const span = fc.record({ from: fc.nat(30), to: fc.nat(30) });
const times = Array.from({ length: 31 }, (_, time) => time);
const holds = (spans, time) => spans.some(({ from, to }) => from <= time && time < to);
const timesIn = (spans) => times.filter((time) => holds(spans, time));

test("spans combine as sets of times do, and stay sorted and apart", () => {
  fc.assert(
    fc.property(fc.array(span), span, (given, other) => {
      const spans = union([], given);
      expect(timesIn(spans)).toEqual(timesIn(given));
      expect(timesIn(within(spans, other))).toEqual(timesIn(spans).filter((time) => holds([other], time)));
      expect(timesIn(without(spans, other))).toEqual(timesIn(spans).filter((time) => !holds([other], time)));
      const few = coarsened(spans, 2);
      expect(few.length).toBe(Math.min(2, spans.length));
      expect(timesIn(few)).toEqual(expect.arrayContaining(timesIn(spans)));
      for (const each of [spans, few, without(spans, other)])
        expect(each.every(({ from, to }, index) => from < to && (index === 0 || each[index - 1].to < from))).toBe(true);
    }),
  );
});
