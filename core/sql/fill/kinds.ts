import { isWindowStart } from "../evaluate/operations/time/time-operations.ts";
import { type AggregateCall, type Expression, find } from "../parse/expression.ts";
import { windowStart } from "../plan/derived/column-resolver.ts";
import type { BoundSelect, Column, DerivedPlan } from "../plan/derived/plan.ts";
import { slotsIn } from "../plan/derived/pushdown.ts";
import { shapeOf } from "../plan/derived/shape.ts";
import type { Grouping } from "../plan/grouping.ts";
import type { AggregatePlan } from "../plan/plan.ts";
import { columnsBySlot } from "./widen.ts";

/**
 * What a value is in a window with no readings.
 *
 * - `key`: as in the group's other rows. `start`: the window's start. `count`: 0.
 * - `known`, `varying`: computed from keys alone, or also from the start or a count.
 * - `level`: unknown, but likely near its neighbours, as a mean is.
 * - `total`: it adds up over windows, as a sum does, so a copy of a neighbour would count something twice.
 */
export type Kind = "key" | "start" | "count" | "known" | "varying" | "level" | "total";

/** What a query's rows mean for filling. */
export interface Traits {
  /** By column. None is `known` or `varying`, since a reader cannot compute those. */
  kinds: ReadonlyMap<string, Kind>;
  /** Set if a group may lack a row although it had readings: the clause that leaves those rows out. */
  selective: "HAVING" | "LIMIT" | "WHERE" | undefined;
}

/** The traits of a plan's inputs, by name. */
export type InputTraits = ReadonlyMap<string, Traits>;

const totals = new Set(["SUM", "INCREASE", "DELTA", "CHANGES", "INTEGRAL", "DURATION"]);

export const isKnown = (kind: Kind) => kind !== "level" && kind !== "total";

export function traitsOf(plan: AggregatePlan | DerivedPlan, inputs: InputTraits): Traits {
  const { columns } = plan;
  const { keys } = shapeOf(plan);
  const parts = plan.kind === "aggregate" ? [{ grouping: plan.grouping }] : plan.selects;
  const bySelect = parts.map((part) => slotKinds(part, columns, inputs).slice(-columns.length));
  const kinds = columns.map((name, position): [string, Kind] => {
    const all = bySelect.map((each) => each[position]!);
    if (keys.includes(name)) return [name, "key"];
    const common = (["count", "start"] as const).find((kind) => all.every((each) => each === kind));
    return [name, common ?? (all.some((kind) => kind === "total" || varies(kind)) ? "total" : "level")];
  });
  const selective = plan.limit === undefined ? parts.map((part) => selectiveIn(part, inputs)).find(Boolean) : "LIMIT";
  return { kinds: new Map(kinds), selective };
}

/** The SELECT of a query over a stream is just its grouping. */
export type AnySelect = BoundSelect | { grouping: Grouping };

/** The kind of each slot of a SELECT's frame. `columns` names its outputs. */
export function slotKinds(select: AnySelect, columns: readonly string[], inputs: InputTraits): Kind[] {
  const { keys, calls, outputs } = select.grouping;
  const read = "read" in select ? select.read.map((column) => inputKind(select, column, inputs)) : [];
  const held = columnsBySlot(select.grouping, columns);
  const maps = "read" in select && !select.groups;
  const kinds = keys.map((_, slot): Kind => {
    const kind = maps ? read[slot]! : "key";
    return kind === "key" && held[slot] === undefined ? "level" : kind;
  });
  kinds.push(...calls.map((call) => callKind(call, read)));
  for (const output of outputs) kinds.push(outputKind(output, kinds));
  return kinds;
}

function inputKind({ branch }: BoundSelect, column: Column, inputs: InputTraits): Kind {
  if (column === windowStart) return "start";
  const kind = column.term < 0 ? undefined : inputs.get(branch.terms[column.term]!.input)!.kinds.get(column.name);
  // A join also lacks a row where only one of its inputs does, so the count of another need not be 0.
  return kind === undefined || (kind === "count" && branch.terms.length > 1) ? "total" : kind;
}

function callKind({ aggregate: { name }, argument }: AggregateCall, read: readonly Kind[]): Kind {
  if (name === "COUNT") return "count";
  const ofTotal = slotsIn(argument).some((slot) => read[slot] === "total" || read[slot] === "count");
  return totals.has(name) || ofTotal ? "total" : "level";
}

function outputKind(output: Expression, kinds: readonly Kind[]): Kind {
  if (output.kind === "slot") return kinds[output.index]!;
  if (isWindowStart(output)) return "start";
  const read = slotsIn(output).map((slot) => kinds[slot]!);
  if (find(output, isWindowStart)) read.push("start");
  if (read.includes("total")) return "total";
  if (read.every(isKnown)) return read.some(varies) ? "varying" : "known";
  return read.some(varies) ? "total" : "level";
}

const varies = (kind: Kind) => kind === "count" || kind === "start" || kind === "varying";

function selectiveIn(select: AnySelect, inputs: InputTraits): Traits["selective"] {
  if (select.grouping.having) return "HAVING";
  if (!("read" in select) || select.groups) return undefined;
  const { branch, conjuncts, read } = select;
  const slots = conjuncts.flatMap(({ expression }) => slotsIn(expression));
  if (slots.some((slot) => inputKind(select, read[slot]!, inputs) !== "key")) return "WHERE";
  return branch.terms.map(({ input }) => inputs.get(input)!.selective).find(Boolean);
}
