import { allRows, batchOf } from "../../core/multicast/shares.ts";
import { type Item, type ReadingsItem, resultsTopic } from "../../core/protocol/delivery.ts";
import { sizes } from "../../core/protocol/limits.ts";
import type { Result } from "../../core/protocol/result.ts";
import { compileRowFilter } from "../../core/sql/compile.ts";
import type { AggregatePlan, FilterPlan, Row } from "../../core/sql/plan.ts";
import { orFailure, planOf } from "../control/plans.ts";
import type { View } from "./views.ts";
import { type Frame, gapFrame } from "./wire.ts";

/** A frame for all of a view's subscriptions. */
export interface Rendered extends Frame {
  /** The readings or results, of all that the items have for the view, that it and the frames before it hold. */
  offset: number;
  /** What it was made from, unless that is readings. */
  item?: Item;
}

/** For each item, the rows that match, if that is known already. */
export type Matches = (number[] | undefined)[];

type Renderer = (items: Item[], from: number, matches: Matches | undefined) => Rendered[];

const renderers = new WeakMap<View, { sql: string; renderer: Renderer }>();

/** The frames that the items make for a view, leaving out its first `from` readings or results. */
export function render(view: View, items: Item[], from = 0, matches?: Matches): Rendered[] {
  if (renderers.get(view)?.sql !== view.sql) {
    const plan = planOf(view.sql);
    renderers.set(view, {
      sql: view.sql,
      renderer: plan.kind === "filter" ? forReadings(plan) : forResults(view, plan),
    });
  }
  return renderers.get(view)!.renderer(items, from, matches);
}

export function concerns({ topic }: View, item: Item): boolean {
  return item.topic === topic || item.topic === resultsTopic;
}

function forResults(view: View, plan: AggregatePlan): Renderer {
  const keeps = view.where === undefined ? undefined : orFailure(compileRowFilter(view.where, plan));
  const frameOf = (item: Item): Frame => {
    if (item.type === "gap") return gapFrame(item.reason);
    const { json } = item as Item & { json: string };
    const result: Result | undefined = keeps && JSON.parse(json);
    return {
      type: "result",
      body: `"result":${result ? JSON.stringify({ ...result, rows: result.rows.filter(keeps!) }) : json}`,
    };
  };
  return (items, from) =>
    items
      .filter((item) => concerns(view, item))
      .slice(from)
      .map((item, index) => ({ ...frameOf(item), offset: from + index + 1, item }));
}

/** A leaf sends a gap by itself, so the items are one gap or all readings. */
function forReadings(plan: FilterPlan): Renderer {
  return (items, from, matches) => {
    if (items[0]?.type === "gap") return [{ ...gapFrame(items[0].reason), offset: 1 }];
    const readings = (items as ReadingsItem[]).flatMap((item, index) =>
      matches
        ? plan.project(batchOf(item), matches[index] ?? [])
        : plan.select(batchOf(item), allRows(item.rows.length)),
    );
    const frames: Rendered[] = [];
    for (let start = from; start < readings.length; start += sizes.frameReadings) {
      cut(readings.slice(start, start + sizes.frameReadings), start, frames);
    }
    return frames;
  };
}

function cut(readings: Row[], start: number, frames: Rendered[]): void {
  const json = JSON.stringify(readings);
  const each = Math.ceil(readings.length / Math.ceil(json.length / sizes.frameCharacters));
  if (each < readings.length) {
    for (let from = 0; from < readings.length; from += each)
      cut(readings.slice(from, from + each), start + from, frames);
  } else frames.push({ type: "readings", body: `"readings":${json}`, offset: start + readings.length });
}
