import { expect, vi } from "vitest";
import { runScenario } from "../../sim/scenario/scenario.ts";

/**
 * Tries up to 40 seeds for a failure that matches `kind`, since a planted fault may trip another checker first. To save
 * time it starts with `first`, a seed that has shown the fault before.
 */
export async function expectFailure(kind, first, options = {}) {
  const failures = [];
  for (let tried = 0; tried < 40 && !kind.test(failures.at(-1) ?? ""); tried++) {
    const seed = 1 + ((first - 1 + tried) % 40);
    await runScenario(seed, options).catch((error) => failures.push(error.message));
  }
  expect(failures).toContainEqual(expect.stringMatching(kind));
}

/** Replaces a method with `change`, which is given the original method and then the arguments. */
export function alter(owner, method, change) {
  const original = owner.prototype[method];
  vi.spyOn(owner.prototype, method).mockImplementation(function (...parameters) {
    return change.call(this, original.bind(this), ...parameters);
  });
}
