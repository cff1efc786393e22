import { expect, test } from "vitest";
import { GroupCommit } from "../../runtime/cloudflare/group-commit.ts";

function start() {
  const pauses: (() => void)[] = [];
  const gatherer = new GroupCommit(() => new Promise((resolve) => pauses.push(resolve)));
  /** Makes calls that arrive together, and returns how many of them were held. */
  return async (count: number) => {
    const ran: number[] = [];
    const numbers = Array.from({ length: count }, (_, number) => number);
    const answers = numbers.map((number) => gatherer.run(async () => ran.push(number) - 1));
    const held = count - ran.length;
    expect(pauses.length).toBeLessThanOrEqual(1);
    pauses.pop()?.();
    expect(await Promise.all(answers)).toEqual(numbers);
    return held;
  };
}

test("calls that arrive together share one pause, and keep their order", async () => {
  const arrive = start();
  expect([await arrive(5), await arrive(1), await arrive(3)]).toEqual([5, 1, 3]);
});

test("a lone sender is seldom held, and a crowd after it is soon gathered again", async () => {
  const arrive = start();
  let held = 0;
  for (let call = 0; call < 1000; call++) held += await arrive(1);
  expect(held).toBeLessThan(80);
  expect(await arrive(20)).toBeGreaterThan(1);
  expect(await arrive(20)).toBe(20);
});
