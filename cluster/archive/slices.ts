import { endOf, isEmpty, since } from "../../core/archive/order.ts";
import type { Bounds } from "../../core/archive/pruning.ts";
import type { Cut, ScanPlan } from "../../core/protocol/data/archive.ts";
import { sizes } from "../../core/protocol/limits.ts";
import type { Order } from "../../core/protocol/messages/scanner.ts";
import { askRendezvous } from "../failure-detection/failover-client.ts";
import type { ScanContext } from "./tasks.ts";

/** Gets the plans of one scan from the index, a slice of time after another. */
export class Slices {
  readonly context: ScanContext;
  readonly cut: Cut;
  /** Enough to keep every scanner busy. */
  readonly readingsMax: number;

  constructor(context: ScanContext, cut: Cut) {
    this.context = context;
    this.cut = cut;
    this.readingsMax = sizes.fanOut * context.caller.tunables.taskReadings;
  }

  /** The plan of the first slice of these bounds. */
  async first({ span, sources }: Bounds, order: Order, readings = this.readingsMax): Promise<ScanPlan> {
    const { caller, directory, meter } = this.context;
    meter.countCall();
    const request = { cut: this.cut, span, sources, order, readings, alignMs: 1 };
    return (await askRendezvous(caller, directory, "plan", request)).plan;
  }

  /**
   * Throws `too_expensive` if the index shows that reading all of these bounds would be. `plan` is their first slice.
   * Only files that lie wholly within them count, so no scan is refused that could have finished.
   */
  async requireBudget(bounds: Bounds, order: Order, plan: ScanPlan, stepsPerReading: number): Promise<void> {
    const { meter } = this.context;
    const affordable = Math.floor(Math.min(meter.left.readings, meter.left.steps / Math.max(1, stepsPerReading)));
    if (bounds.sources || !Number.isFinite(affordable)) return;
    const { from, to } = bounds.span;
    const readingsIn = ({ segments }: ScanPlan) =>
      segments.reduce((sum, { span, readings }) => (from <= span.from && span.to <= to ? sum + readings : sum), 0);
    const looksFurther = readingsIn(plan) <= affordable && !isEmpty(since(bounds.span, endOf(plan.span, order), order));
    const readings = readingsIn(looksFurther ? await this.first(bounds, order, affordable + this.readingsMax) : plan);
    meter.require({ readings, steps: readings * stepsPerReading });
  }
}
