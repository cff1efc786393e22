import type { Aggregate } from "./aggregate.ts";

/**
 * Describes each clash of names or summary kinds, which would let one aggregate take over another's calls or stored
 * state. `takenNames` are the names of the scalar functions.
 */
export function clashesAmong(aggregates: readonly Aggregate[], takenNames: readonly string[]): string[] {
  return aggregates.flatMap(({ name, distinct, summary }, index) => {
    const earlier = aggregates.slice(0, index);
    if (!/^[A-Z][A-Z0-9_]*$/.test(name)) return [`The aggregate "${name}" needs a name of A-Z, 0-9 and _.`];
    if (takenNames.includes(name) || earlier.some((other) => other.name === name && other.distinct === distinct)) {
      return [`There is already a function ${name}.`];
    }
    const owner = earlier.find((other) => other.summary.kind === summary.kind && other.summary !== summary);
    return owner
      ? [`The summaries of ${owner.name} and ${name} differ, but both are of the kind "${summary.kind}".`]
      : [];
  });
}
