import { type Expression, subexpressionsOf } from "../parse/expression.ts";
import type { Statement } from "../parse/statement.ts";
import { type Grouping, keyPositions } from "../plan/grouping.ts";

/** For each slot of a group's frame, the column that holds it, if any does. */
export function columnsBySlot(grouping: Grouping, columns: readonly string[]): (string | undefined)[] {
  const { keys, calls, outputs } = grouping;
  const ofKeys = keyPositions(grouping).map(([position = -1]) => columns[position]);
  const isSlot = (index: number) => (output: Expression) => output.kind === "slot" && output.index === index;
  return [...ofKeys, ...calls.map((_, index) => columns[outputs.findIndex(isSlot(keys.length + index))]), ...columns];
}

/** The slots that HAVING and ORDER BY read. */
export function arrangingSlots({ having, orderBy }: Grouping): number[] {
  const expressions = [...(having ? [having] : []), ...orderBy.map(({ expression }) => expression)];
  return expressions.flatMap(subexpressionsOf).flatMap((part) => (part.kind === "slot" ? [part.index] : []));
}

/** Adds a hidden column for each key, and each aggregate of HAVING and ORDER BY, that is not selected. */
export function widened(grouping: Grouping, columns: readonly string[]): { grouping: Grouping; columns: string[] } {
  const { keys, calls, outputs } = grouping;
  const held = columnsBySlot(grouping, columns);
  const lacking = [...new Set([...keys.keys(), ...arrangingSlots(grouping)])].filter(
    (slot) => held[slot] === undefined,
  );
  const typeOf = (slot: number) => [...keys, ...calls][slot]!.type;
  const hidden = lacking.map((index): Expression => ({ kind: "slot", index, type: typeOf(index), offset: 0 }));
  return {
    grouping: { ...grouping, outputs: [...outputs, ...hidden] },
    columns: [...columns, ...lacking.map((slot) => `\0${slot}`)],
  };
}

/** How a SELECT makes its rows. With FILL it makes one for every group, since HAVING, ORDER BY and LIMIT come after that. */
export function beforeFill(
  { fill, limit }: { fill?: Statement["fill"]; limit?: number | undefined },
  grouping: Grouping,
  columns: readonly string[],
) {
  if (fill === undefined) return { grouping, columns, limit };
  const wide = widened(grouping, columns);
  return { ...wide, grouping: { ...wide.grouping, having: undefined, orderBy: [] }, limit: undefined };
}
