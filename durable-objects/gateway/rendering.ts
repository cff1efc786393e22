import { allRows, batchOf } from "../../core/multicast/shares.ts";
import { type Item, type ReadingsItem, resultsTopic } from "../../core/protocol/delivery.ts";
import { sizes } from "../../core/protocol/limits.ts";
import type { FilterPlan } from "../../core/sql/plan.ts";
import { type ResultPlan, storedDerivedPlan } from "../../core/windows/query-set.ts";
import { planOf } from "../control/plans.ts";
import { screenOf } from "../control/screens.ts";
import type { View } from "./views.ts";
import { type Frame, gapFrame } from "./wire.ts";

/** Readings projected at a time. A select list can make each many times larger than it came. */
const sliceRows = 32;
const withheld = "The query has changed, and a result of other SQL than this token may see was left out.";

/** A frame for all of a view's subscriptions. */
export interface Rendered extends Frame {
  /** How many of the view's readings or results, in these items, it and the frames before it hold; null if all. */
  offset: number | null;
  /** What it was made from, unless that is readings. */
  item?: Item;
}

/** For each item, the rows that match, if that is known already. */
export type Matches = (ArrayLike<number> | undefined)[];

type Renderer = (items: Item[], from: number, matches: Matches | undefined) => Iterator<Rendered>;

const renderers = new WeakMap<View, { definition: string; renderer: Renderer }>();

/** The frames that some items make for a view. Each is written when a socket first has room for it, and only once. */
export class Frames implements Iterable<Rendered> {
  characters = 0;
  readonly #made: Rendered[] = [];
  readonly #rest: Iterator<Rendered>;

  /** The view's first `from` readings or results are left out. */
  constructor(view: View, items: Item[], from = 0, matches?: Matches) {
    const definition = definitionOf(view);
    if (renderers.get(view)?.definition !== definition) {
      renderers.set(view, { definition, renderer: rendererOf(view) });
    }
    this.#rest = renderers.get(view)!.renderer(items, from, matches);
  }

  *[Symbol.iterator](): Generator<Rendered> {
    for (let index = 0; index < this.#made.length || this.#makeNext(); index++) yield this.#made[index]!;
  }

  #makeNext(): boolean {
    const { done, value } = this.#rest.next();
    if (done) return false;
    this.#made.push(value);
    this.characters += value.body.length;
    return true;
  }
}

/** All that a view's frames depend on and that can change. */
export function definitionOf({ sql, restriction }: View): string {
  return restriction ? `${restriction.version}/${sql}` : sql;
}

function rendererOf(view: View): Renderer {
  if (view.alert !== undefined) return forEach(view, alertFrame);
  const plan = view.inputs ? storedDerivedPlan({ sql: view.sql, inputs: view.inputs }) : planOf(view.sql);
  return plan.kind === "filter" ? forReadings(plan) : forEach(view, resultFrames(view, plan));
}

function concerns({ topic }: View, item: Item): boolean {
  return item.topic === topic || item.topic === resultsTopic;
}

type Framer = (item: Item & { json: string }) => Frame | undefined;

const alertFrame: Framer = ({ json }) => {
  const { type: _, ...change } = JSON.parse(json);
  return { type: "alert", body: JSON.stringify(change).slice(1, -1) };
};

function resultFrames(view: View, plan: ResultPlan): Framer {
  const screen = screenOf(plan, view);
  return (item) => {
    const json = screen(item.json);
    if (json === null) return item.type === "open" ? undefined : gapFrame(withheld);
    return { type: "result", body: `"result":${json}` };
  };
}

/** A frame for each item. */
function forEach(view: View, framer: Framer): Renderer {
  const frameOf = (item: Item) =>
    item.type === "gap" ? gapFrame(item.reason) : framer(item as Item & { json: string });
  return function* (items, from) {
    const own = items.filter((item) => concerns(view, item));
    for (let count = from + 1; count <= own.length; count++) {
      const frame = frameOf(own[count - 1]!);
      if (frame) yield { ...frame, offset: count < own.length ? count : null, item: own[count - 1]! };
    }
  };
}

/** A leaf sends a gap by itself, so the items are one gap or all readings. */
function forReadings(plan: FilterPlan): Renderer {
  return function* (items, from, matches) {
    if (items[0]?.type === "gap") return yield { ...gapFrame(items[0].reason), offset: null };
    const wanted = (items as ReadingsItem[]).flatMap((item, index) => {
      const rows = matches ? (matches[index] ?? []) : plan.matching(batchOf(item), allRows(item.rows.length));
      return rows.length > 0 ? [{ batch: batchOf(item), rows: Uint16Array.from(rows) }] : [];
    });
    let offset = 0;
    let texts: string[] = [];
    let characters = 0;
    const frame = (end: number | null): Rendered => ({
      type: "readings",
      body: `"readings":[${texts.join()}]`,
      offset: end,
    });
    for (const { batch, rows } of wanted) {
      const skipped = Math.min(rows.length, Math.max(0, from - offset));
      offset += skipped;
      for (let start = skipped; start < rows.length; start += sliceRows) {
        for (const reading of plan.project(batch, rows.subarray(start, start + sliceRows))) {
          const text = JSON.stringify(reading);
          if (
            texts.length === sizes.frameReadings ||
            (texts.length > 0 && characters + text.length > sizes.frameCharacters)
          ) {
            yield frame(offset);
            [texts, characters] = [[], 0];
          }
          texts.push(text);
          characters += text.length + 1;
          offset++;
        }
      }
    }
    if (texts.length > 0) yield frame(null);
  };
}
