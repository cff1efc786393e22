import { formatTime } from "../../protocol/time.ts";
import { evaluator } from "../evaluate/evaluate.ts";
import { finite } from "../evaluate/operations/operation.ts";
import { sorter } from "../evaluate/sort.ts";
import type { Type } from "../parse/expression.ts";
import type { Fill } from "../parse/statement.ts";
import type { DerivedPlan } from "../plan/derived/plan.ts";
import { shapeOf } from "../plan/derived/shape.ts";
import type { Grouping } from "../plan/grouping.ts";
import { type AggregatePlan, getColumn, type Json, type Row, setColumn } from "../plan/plan.ts";
import { ownFillOf } from "../plan/window-columns.ts";
import { type AnySelect, type InputTraits, type Kind, slotKinds, traitsOf } from "./kinds.ts";
import { arrangingSlots, columnsBySlot, widened } from "./widen.ts";

type ResultPlan = AggregatePlan | DerivedPlan;

/** How to make a row for a group that has none in a window. */
export interface FillPlan {
  /** The columns that tell groups apart. */
  readonly keys: readonly string[];
  /** In the order in which they must be filled. */
  readonly columns: readonly FilledColumn[];
  /** Makes a window's output from its rows, both real and filled. */
  arrange(rows: Row[], start: number): Row[];
  /** A row without its hidden columns. */
  shown(row: Row): Row;
}

export interface FilledColumn {
  readonly name: string;
  readonly kind: Kind;
  readonly type: Type;
  readonly fill: Fill;
  /** For a column that is worked out, and not filled in. `row` has the keys, and the columns before this one. */
  readonly compute?: (row: Row, start: number) => Json;
}

/** For the rows that SQL with FILL gives, which have hidden columns, and await their HAVING, ORDER BY and LIMIT. */
export function planFillOfSql(plan: ResultPlan, inputs: InputTraits): FillPlan {
  const own = selectsOf(plan)[0]!;
  const { grouping, columns } = widened(own.grouping, plan.columns);
  const ownFills = plan.outputs.map(({ written }) => ownFillOf(written));
  const held = columnsBySlot(grouping, columns);
  return {
    keys: held.slice(0, grouping.keys.length) as string[],
    columns: columnsOf({ ...own, grouping }, columns, inputs, (position) => ownFills[position] ?? plan.fill!),
    arrange: arranger(grouping, held, plan.limit),
    shown: (row) => Object.fromEntries(plan.columns.map((name) => [name, getColumn(row, name)])),
  };
}

/** For the results of a named query. Returns the reason if they cannot be filled. */
export function planFillOfResults(plan: ResultPlan, inputs: InputTraits, fill: Fill): FillPlan | string {
  const { keys, lacksKeys, repeatsKeys } = shapeOf(plan);
  const { kinds, selective } = traitsOf(plan, inputs);
  if (lacksKeys || repeatsKeys) return "its columns do not tell its groups apart. Have it select all its keys";
  if (selective)
    return `a row that its ${selective} leaves out would be taken for one with no readings. Fill a query without that ${selective}, and pick rows with "where"`;
  const [select, ...others] = selectsOf(plan) as [AnySelect, ...AnySelect[]];
  const typeOf = (position: number) => plan.outputs[position]!.type;
  const columns =
    others.length > 0
      ? plan.columns.map((name, position) => ({ name, kind: kinds.get(name)!, type: typeOf(position), fill }))
      : columnsOf(select, plan.columns, inputs, () => fill).map((column) =>
          keys.includes(column.name) ? { ...column, kind: "key" as const } : column,
        );
  const shown = (row: Row) => row;
  if (others.length > 0 || ("groups" in select && !select.groups)) {
    const sort = sorter([], undefined, [...keys.keys()]);
    const byKeys = (rows: Row[]) => sort(rows.map((row) => [...keys.map((key) => getColumn(row, key)), row]));
    const isOrdered = plan.kind === "derived" && plan.ordered;
    return {
      keys,
      columns,
      shown,
      arrange: (rows) => (isOrdered ? rows : byKeys(rows).map((frame) => frame.at(-1) as Row)),
    };
  }
  // Rows that are ordered by something that is not selected stay as they are, with the filled ones after them.
  const held = columnsBySlot(select.grouping, plan.columns);
  const canSort = arrangingSlots(select.grouping).every((slot) => held[slot] !== undefined);
  return { keys, columns, shown, arrange: canSort ? arranger(select.grouping, held, undefined) : (rows) => rows };
}

const selectsOf = (plan: ResultPlan): readonly AnySelect[] =>
  plan.kind === "aggregate" ? [{ grouping: plan.grouping }] : plan.selects;

function columnsOf(
  select: AnySelect,
  names: readonly string[],
  inputs: InputTraits,
  fillAt: (position: number) => Fill,
): FilledColumn[] {
  const kinds = slotKinds(select, names, inputs);
  const held = columnsBySlot(select.grouping, names);
  const { keys, calls, outputs } = select.grouping;
  const types = [...keys, ...calls, ...outputs].map(({ type }) => type);
  return outputs.map((output, position) => {
    const kind = kinds[kinds.length - names.length + position]!;
    const column = { name: names[position]!, kind, type: output.type, fill: fillAt(position) };
    const isComputed = kind === "known" || kind === "varying" || (column.fill === "computed" && output.kind !== "slot");
    if (!isComputed) return column;
    const evaluate = evaluator(output);
    const compute = (row: Row, start: number) => {
      const at = (slot: number) =>
        kinds[slot] === "count"
          ? 0
          : kinds[slot] === "start"
            ? startAs(types[slot]!, start)
            : getColumn(row, held[slot]!);
      return finite(evaluate({ at, start }));
    };
    return { ...column, compute };
  });
}

const startAs = (type: Type, start: number) => (type === "timestamp" ? formatTime(start) : start);

/** HAVING, ORDER BY and LIMIT over rows. `held` has the column for each slot that those read. */
function arranger(grouping: Grouping, held: readonly (string | undefined)[], limit: number | undefined) {
  const having = grouping.having && evaluator(grouping.having);
  const sort = sorter(grouping.orderBy, limit, [...grouping.keys.keys()]);
  return (rows: Row[], start: number): Row[] => {
    const valuesOf = (row: Row) => held.map((name) => (name === undefined ? null : getColumn(row, name)));
    const frames = rows.map((row) => Object.assign([...valuesOf(row), row], { start }));
    return sort(frames.filter((frame) => !having || having(frame) === true)).map((frame) => frame.at(-1) as Row);
  };
}

/** A group's row in some window. */
export interface Neighbour {
  start: number;
  end: number;
  row: Row;
}

/** What a missing row is made from. `previous` and `between` are left out if they are too far away. */
export interface Gap {
  start: number;
  /** Any row of the group. */
  sample: Row;
  previous: Neighbour | undefined;
  between: readonly [Neighbour, Neighbour] | undefined;
}

export function filledRow({ keys, columns }: FillPlan, gap: Gap): Row {
  const values: Row = {};
  for (const key of keys) setColumn(values, key, getColumn(gap.sample, key));
  const row: Row = {};
  for (const column of columns) {
    const value = column.kind === "key" ? getColumn(gap.sample, column.name) : filledValue(column, values, gap);
    for (const each of [values, row]) setColumn(each, column.name, value);
  }
  return row;
}

function filledValue({ name, kind, type, fill, compute }: FilledColumn, known: Row, gap: Gap): Json {
  if (compute) return compute(known, gap.start);
  if (kind === "count") return 0;
  if (kind === "start") return startAs(type, gap.start);
  const isNumeric = type === "number" || type === "any";
  if (typeof fill === "number") return isNumeric ? fill : null;
  if (fill === "null" || fill === "computed" || kind === "total") return null;
  if (fill === "previous") return gap.previous ? getColumn(gap.previous.row, name) : null;
  if (!gap.between || !isNumeric) return null;
  const [before, after] = gap.between;
  const [from, to] = [getColumn(before.row, name), getColumn(after.row, name)];
  if (typeof from !== "number" || typeof to !== "number") return null;
  return finite(from + ((to - from) * (gap.start - before.start)) / (after.start - before.start));
}
