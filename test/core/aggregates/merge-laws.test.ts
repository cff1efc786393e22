import { describe, expect, test } from "vitest";
import { everyAggregate } from "../../../core/aggregates/registry.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { unshortenedPlanOf } from "../../../core/series/forms.ts";
import { expectClose } from "../../support/duckdb.ts";
import { Dice } from "../sql/dice.ts";
import { merged, mergedAtRandom, partialOf, planOf, shipped } from "../sql/engine.ts";
import { brokenLaws } from "./laws.ts";
import { samples } from "./samples.ts";

/** The calls come from the registry, so a new aggregate is tested as soon as it is listed. */
const calls = everyAggregate.flatMap((aggregate) => {
  const { name, distinct, parameter } = aggregate;
  const start = `${name}(${distinct ? "DISTINCT " : ""}x${aggregate.summary.takesSecond ? ", y" : ""}`;
  if (!parameter) return [[`${start})`, aggregate, 0]];
  const accepted = [0, 0.25, 0.99, 1, 7, limits.topKMax].filter(parameter.accepts);
  if (accepted.length === 0) throw new Error(`List a second argument that ${name} accepts.`);
  return accepted.map((value) => [`${start}, ${value})`, aggregate, value]);
});

// One fold computes every call; each test then reads its own aggregate out of the shared partials.
// Shards interleave at random, so series are folded in the form that the engine falls back on for such disorder.
const everything = unshortenedPlanOf(planOf(`SELECT ${calls.map(([call]) => call)} FROM s WINDOW 1m`));
const folded = samples.map(({ name, readings }) => ({
  name,
  whole: partialOf(everything, readings),
  shards: new Dice(name).deal(readings, 9).map((pile) => partialOf(everything, pile)),
}));

describe.each(calls)("%s", (call, aggregate, parameter) => {
  const plan = unshortenedPlanOf(planOf(`SELECT ${call} AS result FROM s WINDOW 1m`));
  const summary = aggregate.summary.keeping?.all ?? aggregate.summary;

  test("keeps the laws", () => {
    expect(brokenLaws({ ...aggregate, summary }, { parameter })).toEqual({});
  });

  test("has a result for some sample", () => {
    expect(folded.some(({ whole }) => plan.finish(whole).rows[0].result)).toBe(true);
  });

  test("is the same from partials that were split, shipped and merged as from one", () => {
    for (const { name, whole, shards } of folded) {
      expectClose(plan.finish(mergedAtRandom(new Dice(name), plan, shards)), plan.finish(whole), name);
      const own = merged(plan, shards);
      expect(shipped(own).encode(), name).toBe(own.encode());
    }
  });
});
