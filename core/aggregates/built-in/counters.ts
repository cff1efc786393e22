import { withSteps } from "../../series/points.ts";
import { CounterTotal, counterRule, StepTotal, stepRule } from "../../series/rules.ts";
import { seriesKind } from "../../series/summary.ts";
import type { Json } from "../aggregate.ts";
import { seriesAggregate, sumOf } from "./define.ts";

type End = [timeMs: number, source: string, value: number];

/** Format 6 and earlier kept only a group's first and last readings. They stand in until the pane is made again. */
function fromFirstAndLast(encoded: Json): Json {
  const [first, last] = encoded as [End | null | number, End];
  if (typeof first === "number") return encoded;
  if (first === null) return [0, null, 0];
  const ends = first[1] === last[1] && first[0] < last[0] ? [first, last] : [last];
  const points = ends.flatMap(([timeMs, , value]) => [timeMs, value, 0]);
  return [1, null, 0, [last[1], withSteps(points, 0)]];
}

const Counter = seriesKind({ kind: "rate", takes: "number", rule: counterRule, upgrade: fromFirstAndLast });

export const increase = seriesAggregate("INCREASE", Counter, (totals) =>
  sumOf(totals, CounterTotal.steps) > 0 ? sumOf(totals, CounterTotal.increase) : null,
);

export const rate = seriesAggregate("RATE", Counter, (totals) => {
  const timed = totals.filter((each) => each[CounterTotal.elapsedMs]! > 0);
  const perSecond = timed.map((each) => each[CounterTotal.increase]! / (each[CounterTotal.elapsedMs]! / 1000));
  return timed.length > 0 ? perSecond.reduce((sum, each) => sum + each) : null;
});

const Differences = seriesKind({
  kind: "delta",
  takes: "number",
  rule: stepRule((earlier, later) => (later as number) - (earlier as number)),
});

export const delta = seriesAggregate("DELTA", Differences, (totals) =>
  sumOf(totals, StepTotal.steps) > 0 ? sumOf(totals, StepTotal.sum) : null,
);

const Changes = seriesKind({ kind: "changes", takes: "any", rule: stepRule((earlier, later) => +(earlier !== later)) });

export const changes = seriesAggregate("CHANGES", Changes, (totals) => sumOf(totals, StepTotal.sum));
