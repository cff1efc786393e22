import { expect, vi } from "vitest";
import { runScenario } from "../../sim/scenario/scenario.ts";

/**
 * Tries 40 seeds for a failure of that kind, since a fault may trip another checker first. It starts with one that has
 * shown the fault, which saves time for as long as it still does.
 */
export async function expectFailure(kind, first, options = {}) {
  const failures = [];
  for (let tried = 0; tried < 40 && !kind.test(failures.at(-1) ?? ""); tried++) {
    const seed = 1 + ((first - 1 + tried) % 40);
    await runScenario(seed, options).catch((error) => failures.push(error.message));
  }
  expect(failures).toContainEqual(expect.stringMatching(kind));
}

/** Puts `change` in the place of a method. It is given the original, and then the arguments. */
export function alter(owner, method, change) {
  const original = owner.prototype[method];
  vi.spyOn(owner.prototype, method).mockImplementation(function (...parameters) {
    return change.call(this, original.bind(this), ...parameters);
  });
}
