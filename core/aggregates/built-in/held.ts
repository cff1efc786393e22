import { HeldTotal, heldRule } from "../../series/rules.ts";
import { seriesKind } from "../../series/summary.ts";
import { seriesAggregate, sumOf } from "./define.ts";

const HeldNumbers = seriesKind({ kind: "held", takes: "number", rule: heldRule, holds: true });

const HeldConditions = seriesKind({
  kind: "held condition",
  takes: "any",
  rule: { ...heldRule, accepts: (value) => typeof value === "boolean" },
  holds: true,
});

const valueSeconds = (totals: number[][]) =>
  sumOf(totals, HeldTotal.values) > 0 ? sumOf(totals, HeldTotal.valueMs) / 1000 : null;

export const timeAverage = seriesAggregate("TIME_AVG", HeldNumbers, (totals) => {
  const coveredMs = sumOf(totals, HeldTotal.coveredMs);
  return coveredMs > 0 ? sumOf(totals, HeldTotal.valueMs) / coveredMs : null;
});

export const integral = seriesAggregate("INTEGRAL", HeldNumbers, valueSeconds);
export const duration = seriesAggregate("DURATION", HeldConditions, valueSeconds);
