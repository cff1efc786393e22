import { isWindowStart } from "../../evaluate/operations/time/time-operations.ts";
import { type Expression, find } from "../../parse/expression.ts";
import { type Grouping, keyPositions } from "../grouping.ts";
import type { ColumnResolver } from "./column-resolver.ts";
import type { Column, Shape } from "./plan.ts";

/** The outputs of one SELECT that identify its rows. */
export interface Keys {
  readonly positions: readonly number[];
  /** To tell rows apart takes one position from each of these lists. An empty list is a key that was not selected. */
  readonly needs: readonly (readonly number[])[];
}

export function keysOfGroups(grouping: Grouping): Keys {
  const needs = keyPositions(grouping);
  return { positions: needs.flat(), needs };
}

/**
 * For a SELECT that does not group. `equal` has the sets of columns on which it joins. `matched` has the pairs that LEFT
 * JOINs equate, in which the left column stands for the right one, but not the reverse.
 */
export function keysOfTuples(
  grouping: Grouping,
  names: ColumnResolver,
  shapes: readonly Shape[],
  equal: readonly Column[][],
  matched: readonly (readonly [Column, Column])[],
): Keys {
  const bySlot = keyPositions(grouping);
  const positionsOf = (column: Column) => bySlot[names.read.indexOf(column)] ?? [];
  const inherited = names.columns.filter(({ term, name }) => shapes[term]!.keys.includes(name));
  const standingFor = (key: Column): number[] => {
    const lefts = matched.filter(([, right]) => right === key).flatMap(([left]) => standingFor(left));
    return lefts.length > 0 ? lefts : (equal.find((set) => set.includes(key)) ?? [key]).flatMap(positionsOf);
  };
  const needs = inherited.map(standingFor);
  if (shapes.some(({ lacksKeys }) => lacksKeys)) needs.push([]);
  return { positions: [...needs.flat(), ...equal.flat().flatMap(positionsOf)], needs };
}

/** Whether two SELECTs may give rows that agree at all of `positions`. Only constants that differ rule it out. */
export function mayRepeat(selects: readonly { grouping: Grouping }[], positions: readonly number[]): boolean {
  const differ = (one: Grouping, other: Grouping) =>
    positions.some((position) => {
      const [left, right] = [one.outputs[position]!, other.outputs[position]!];
      return left.kind === "literal" && right.kind === "literal" && left.value !== right.value;
    });
  return selects.some((one, index) => selects.slice(0, index).some((other) => !differ(one.grouping, other.grouping)));
}

const isConstant = (output: Expression) => !find(output, (part) => part.kind === "slot" || isWindowStart(part));

/** The positions of a whole query's keys, in order, and whether they meet every need. */
export function commonKeys(selects: readonly { keys: Keys; grouping: Grouping }[]): {
  positions: number[];
  complete: boolean;
} {
  const positions = [...selects[0]!.grouping.outputs.keys()].filter((position) =>
    selects.every(
      ({ keys, grouping }) =>
        keys.positions.includes(position) || (selects.length > 1 && isConstant(grouping.outputs[position]!)),
    ),
  );
  const met = (need: readonly number[]) => need.some((position) => positions.includes(position));
  return { positions, complete: selects.every(({ keys }) => keys.needs.every(met)) };
}
