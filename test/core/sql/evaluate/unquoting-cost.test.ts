import { expect, test, vi } from "vitest";
import { stepsOf } from "../../../../core/sql/cost.ts";
import { batchOf } from "../../../support/batches.ts";
import { allRows, planOf } from "../engine.ts";

/** Reading a short number takes about 200 ns. */
const stepsPerNumber = 20;
const quoted = "21.5";
const fields = Array.from({ length: 20 }, (_, index) => `f${index}`);
const filterOf = (condition) => planOf(`SELECT n FROM s WHERE ${fields.map(condition).join(" OR ")}`);
const stepsFor = (condition) => stepsOf(filterOf(condition).cost.where);

/** How often the text is read as a number for one reading, which has it in every field but `n`. */
function readCountOf(plan) {
  const batch = batchOf([{ n: 1, ...Object.fromEntries(fields.map((field) => [field, quoted])) }]);
  // Each number that is read is checked for being too long an integer.
  const check = vi.spyOn(Number, "isSafeInteger");
  plan.matching(batch, allRows(batch));
  const readCount = check.mock.calls.filter(([number]) => number === Number(quoted)).length;
  check.mockRestore();
  return readCount;
}

test.each([
  "# > 30",
  "# + 1 = 0",
  "ABS(#) = 0",
  "GREATEST(#, n) = 0",
  "COALESCE(#) + COALESCE(#) + COALESCE(#) = 0",
  "# = n",
  "n IN (#, #, #)",
  "# IN (n, n, n)",
  "# IN ('a', 1, 2)",
  "n BETWEEN # AND #",
  "NULLIF(#, 1) IS NULL",
  "CASE # WHEN n THEN TRUE WHEN 1 THEN TRUE END",
  "time = #",
])("the cost of %s covers each text that it reads as a number", (condition) => {
  const over = (operand) => (field) => condition.replaceAll("#", operand ?? field);
  const readCount = readCountOf(filterOf(over()));
  expect(readCount).toBeGreaterThanOrEqual(fields.length);
  // A source is text that is never read as a number.
  expect(stepsFor(over()) - stepsFor(over("source"))).toBeGreaterThanOrEqual(readCount * stepsPerNumber);
});

test.each([`n = '${quoted}'`, `n + '${quoted}' = 0`, `n IN ('${quoted}', n + 1)`, `NULLIF(n, '${quoted}') IS NULL`])(
  "the constant in %s is not read again for each reading",
  (condition) => {
    expect(readCountOf(filterOf(() => condition))).toBe(0);
  },
);

test("a field that is needed as a number many times is paid for once", () => {
  expect(stepsFor(() => "t + 1 = 0") - stepsFor(() => "source + 1 = 0")).toBe(stepsPerNumber);
});

test("a numeric aggregate pays for reading its argument", () => {
  const foldSteps = (argument) => stepsOf(planOf(`SELECT SUM(${argument}) FROM s WINDOW 1m`).cost.fold);
  expect(foldSteps("t") - foldSteps("source")).toBeGreaterThanOrEqual(stepsPerNumber);
});
