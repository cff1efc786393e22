/** One operation on a register whose states are text. */
export interface Operation {
  label: string;
  start: number;
  /** Infinite if the outcome is unknown. The operation may then take effect at any time after its start, or never. */
  end: number;
  /** Returns the state after the operation, or undefined if its observed outcome is impossible in `state`. */
  step(state: string): string | undefined;
}

/**
 * Searches for an order of the operations that respects real time and the register's rules (Wing and Gong's search,
 * never visiting a position twice). Returns undefined if there is one, and otherwise where the longest attempt got
 * stuck.
 */
export function findViolation(history: Operation[], initial: string): string | undefined {
  const operations = history.toSorted((left, right) => left.start - right.start);
  const visited = new Set<string>();
  let furthest = { placed: -1, complaint: "" };

  const search = (left: number[], state: string, placed: number): boolean => {
    const firstEnd = Math.min(...left.map((index) => operations[index]!.end));
    if (firstEnd === Number.POSITIVE_INFINITY) return true;
    const ready = left.filter((index) => operations[index]!.start < firstEnd);
    const position = `${state} ${firstEnd} ${ready}`;
    if (visited.has(position)) return false;
    visited.add(position);
    if (placed > furthest.placed) {
      const { label } = operations.find(({ end }) => end === firstEnd)!;
      furthest = { placed, complaint: `"${label}" cannot follow the state "${state}".` };
    }
    return ready.some((index) => {
      const { step, end } = operations[index]!;
      const next = step(state);
      const certain = end !== Number.POSITIVE_INFINITY;
      if (next === undefined || (next === state && !certain)) return false;
      const rest = left.filter((other) => other !== index);
      return search(rest, next, placed + Number(certain));
    });
  };
  return search([...operations.keys()], initial, 0) ? undefined : furthest.complaint;
}
