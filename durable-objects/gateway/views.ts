import { Batch } from "../../core/batch/batch.ts";
import type { DeliveryItem } from "../../core/protocol/messages.ts";
import type { Result } from "../../core/protocol/result.ts";
import { compileRowFilter } from "../../core/sql/compile.ts";
import { orFailure, planOf } from "../control/plans.ts";
import type { Subscription } from "./subscriptions.ts";
import { type Frame, gapFrame } from "./wire.ts";

const readingsPerFrameMax = 1000;
const cachedViewsMax = 4096;

type View = (item: DeliveryItem) => Frame[];

/** Turns messages into frames, once for all the subscriptions that ask the same. */
export class Views {
  readonly #views = new Map<string, View>();
  readonly #batches = new WeakMap<DeliveryItem, Batch>();
  readonly #frames = new WeakMap<DeliveryItem, Map<View, Frame[]>>();

  frames(subscription: Subscription, item: DeliveryItem): Frame[] {
    if (item.type === "gap") return [gapFrame(item.reason)];
    const view = this.#viewOf(subscription);
    const made = this.#frames.get(item) ?? new Map<View, Frame[]>();
    const frames = made.get(view) ?? view(item);
    this.#frames.set(item, made.set(view, frames));
    return frames;
  }

  #viewOf({ sql, interest: { where } }: Subscription): View {
    const key = where === undefined ? sql : JSON.stringify([sql, where]);
    const view = this.#views.get(key) ?? this.#compile(sql, where);
    if (this.#views.size >= cachedViewsMax) this.#views.clear();
    this.#views.set(key, view);
    return view;
  }

  #compile(sql: string, where: string | undefined): View {
    const plan = planOf(sql);
    if (plan.kind === "aggregate") {
      const keeps = where === undefined ? undefined : orFailure(compileRowFilter(where, plan));
      return (item) => {
        if (!("json" in item)) return [];
        const result: Result | undefined = keeps && JSON.parse(item.json);
        const json = result ? JSON.stringify({ ...result, rows: result.rows.filter(keeps!) }) : item.json;
        return [{ type: "result", body: `"result":${json}`, skippable: item.type === "open" }];
      };
    }
    return (item) => {
      if (item.type !== "readings") return [];
      const batch = this.#batches.get(item) ?? new Batch(item.batch);
      this.#batches.set(item, batch);
      const readings = plan.select(batch, item.rows);
      const frames: Frame[] = [];
      for (let from = 0; from < readings.length; from += readingsPerFrameMax) {
        frames.push({
          type: "readings",
          body: `"readings":${JSON.stringify(readings.slice(from, from + readingsPerFrameMax))}`,
        });
      }
      return frames;
    };
  }
}
