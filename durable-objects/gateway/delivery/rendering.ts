import { planOf } from "../../../control/queries/plans.ts";
import { resultFenceOf } from "../../../control/tokens/result-fence.ts";
import { type ResultPlan, storedDerivedPlan } from "../../../core/folds/query-set.ts";
import { allRows, batchOf } from "../../../core/multicast/shares.ts";
import { sizes } from "../../../core/protocol/limits.ts";
import { type Item, type ReadingsItem, resultsTopic } from "../../../core/protocol/messages/delivery.ts";
import { stepsOf } from "../../../core/sql/cost.ts";
import type { FilterPlan } from "../../../core/sql/plan/plan.ts";
import type { View } from "../subscriptions/views.ts";
import { type Frame, gapFrame } from "./flow-control.ts";
import type { Charge, ViewBudgets } from "./view-budgets.ts";

/** How many readings are projected at a time. A select list can make each one many times larger. */
const sliceRows = 32;
const stepsPerCharacter = 0.5;
const withheld = "The query has changed, and a result of other SQL than this token may see was left out.";

/** A frame that all of a view's subscriptions share. */
export interface Rendered extends Frame {
  /** How many of the view's readings or results in these items have been sent after this frame. Null if all. */
  offset: number | null;
  /** The item that it was made from. Unset for readings. */
  item?: Item;
}

/** For each item, the rows that match, if that is known already. */
export type Matches = (ArrayLike<number> | undefined)[];

type Renderer = (items: Item[], from: number, matches: Matches | undefined) => Iterator<Rendered>;
/** As `ViewBudgets.pay`, for one view. */
type Pay = (charge: Charge) => boolean;

/** Turns items into a view's frames, within the view's budget. */
export class Rendering {
  readonly #budgets: ViewBudgets;
  readonly #renderers = new WeakMap<View, { definition: string; renderer: Renderer }>();

  constructor(budgets: ViewBudgets) {
    this.#budgets = budgets;
  }

  /** Skips the view's first `from` readings or results. Iterating may exceed the budget, which stops the view. */
  frames(view: View, items: Item[], from = 0, matches?: Matches): Frames {
    const definition = definitionOf(view);
    if (this.#renderers.get(view)?.definition !== definition) {
      const renderer = rendererOf(view, (charge) => this.#budgets.pay(view, charge));
      this.#renderers.set(view, { definition, renderer });
    }
    return new Frames(this.#renderers.get(view)!.renderer(items, from, matches));
  }
}

/** A view's frames for some items. Each is made once, when a socket first has room for it. */
export class Frames implements Iterable<Rendered> {
  characters = 0;
  readonly #made: Rendered[] = [];
  readonly #rest: Iterator<Rendered>;

  constructor(rest: Iterator<Rendered>) {
    this.#rest = rest;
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

/** A key for everything that a view's frames depend on and that can change. */
export function definitionOf({ sql, restriction }: View): string {
  return restriction ? `${restriction.version}/${sql}` : sql;
}

function rendererOf(view: View, pay: Pay): Renderer {
  if (view.alert !== undefined) return forEach(view, alertFrame);
  const plan = view.inputs ? storedDerivedPlan({ sql: view.sql, inputs: view.inputs }) : planOf(view.sql);
  return plan.kind === "filter" ? forReadings(plan, pay) : forEach(view, resultFrames(view, plan, pay));
}

function concerns({ topic }: View, item: Item): boolean {
  return item.topic === topic || item.topic === resultsTopic;
}

/** Returns undefined to skip the item, and null if the view has been stopped. */
type Framer = (item: Item & { json: string }) => Frame | undefined | null;

const alertFrame: Framer = ({ json }) => {
  const { type: _, ...change } = JSON.parse(json);
  return { type: "alert", body: JSON.stringify(change).slice(1, -1) };
};

function resultFrames(view: View, plan: ResultPlan, pay: Pay): Framer {
  const fence = resultFenceOf(plan, view);
  const { cost } = fence;
  return (item) => {
    const { rows, steps } = fence.measure(item);
    if (cost && !pay({ work: "render", item, rows, steps, cost })) return item.type === "open" ? undefined : null;
    const json = fence.apply(item);
    if (cost && json) pay({ work: "write", item, rows, steps: json.length * stepsPerCharacter, cost });
    if (json === null) return item.type === "open" ? undefined : gapFrame(withheld);
    return { type: "result", body: `"result":${json}` };
  };
}

/** A renderer that makes one frame for each item. */
function forEach(view: View, framer: Framer): Renderer {
  const frameOf = (item: Item) =>
    item.type === "gap" ? gapFrame(item.reason) : framer(item as Item & { json: string });
  return function* (items, from) {
    const own = items.filter((item) => concerns(view, item));
    for (let count = from + 1; count <= own.length; count++) {
      const frame = frameOf(own[count - 1]!);
      if (frame === null) return;
      if (frame) yield { ...frame, offset: count < own.length ? count : null, item: own[count - 1]! };
    }
  };
}

/** A leaf sends a gap in a message of its own, so the items are either one gap or all readings. */
function forReadings(plan: FilterPlan, pay: Pay): Renderer {
  const cost = plan.cost.row;
  return function* (items, from, matches) {
    if (items[0]?.type === "gap") return yield { ...gapFrame(items[0].reason), offset: null };
    const wanted = (items as ReadingsItem[]).flatMap((item, index) => {
      const rows = matches ? (matches[index] ?? []) : plan.matching(batchOf(item), allRows(item.rows.length));
      return rows.length > 0 ? [{ item, batch: batchOf(item), rows: Uint16Array.from(rows) }] : [];
    });
    let offset = 0;
    let texts: string[] = [];
    let characters = 0;
    const frame = (end: number | null): Rendered => ({
      type: "readings",
      body: `"readings":[${texts.join()}]`,
      offset: end,
    });
    for (const { item, batch, rows } of wanted) {
      const skipped = Math.min(rows.length, Math.max(0, from - offset));
      offset += skipped;
      for (let start = skipped; start < rows.length; start += sliceRows) {
        const slice = rows.subarray(start, start + sliceRows);
        const charge = { item, rows: item.rows.length, through: start + slice.length, cost };
        const steps = slice.length * stepsOf(cost) + cost.perCharacter * plan.longCharacters(batch, slice);
        if (!pay({ ...charge, work: "render", steps })) return;
        const written = plan.project(batch, slice).map((reading) => JSON.stringify(reading));
        const writtenCharacters = written.reduce((sum, text) => sum + text.length, 0);
        pay({ ...charge, work: "write", steps: writtenCharacters * stepsPerCharacter });
        for (const text of written) {
          const tooLong = texts.length > 0 && characters + text.length > sizes.frameCharacters;
          if (tooLong || texts.length === sizes.frameReadings) {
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
