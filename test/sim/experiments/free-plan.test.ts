import { expect, test } from "vitest";
import { setups, useOfADay } from "../../../sim/experiments/free-plan.ts";
import { textOf } from "../../docs/markdown.ts";
import { hour } from "../../support/world.ts";

// The cost test has one sensor every 10 s.
test.each([
  ["5 sensors every minute", "it fits"],
  ["2 sensors every 10 s", "It does not fit"],
])("what the README and the manual say of %s on the free plan is so", async (name, claim) => {
  const { requests, rowsWritten, fits } = await useOfADay(setups[name], hour);
  expect(fits).toBe(claim === "it fits");
  expect(textOf("README.md")).toMatch(new RegExp(`${claim}[^.]* ${name}`));

  const line = textOf("docs/performance.md").split(`| ${name} |`)[1].split("\n")[0];
  const stated = line.match(/[\d,]+/g).map((figure) => Number(figure.replaceAll(",", "")));
  for (const [index, count] of [requests, rowsWritten].entries()) expect(stated[index] / count).toBeCloseTo(1, 1);
});
