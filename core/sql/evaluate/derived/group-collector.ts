import type { Input } from "../../../aggregates/aggregate.ts";
import { PartialAggregate } from "../../../folds/partial-aggregate.ts";
import type { Value } from "../../../protocol/data/reading.ts";
import { limits, sizes } from "../../../protocol/limits.ts";
import { measuresKeeping } from "../../../series/forms.ts";
import type { Cost, StepMeter } from "../../cost.ts";
import type { Select } from "../../plan/derived/select.ts";
import { evaluator } from "../evaluate.ts";
import { finisher } from "../finish.ts";
import { scalar } from "../sort.ts";
import type { Collector } from "./tuple-frame.ts";

/** Builds the collectors of a SELECT that aggregates. They hold groups, never tuples. */
export function groupCollector(
  { grouping, sourceSlot }: Select,
  columns: readonly string[],
  limit: number | undefined,
  rowCost: Cost,
): (groupsMax: number, meter: StepMeter) => Collector {
  const keys = grouping.keys.map((key) => evaluator(key));
  const measures = measuresKeeping("all", grouping.measures);
  const feeds = measures.map(({ argument, second, filter, summary }) => ({
    argument: evaluator(argument),
    second: second && evaluator(second),
    filter: filter && evaluator(filter),
    takesAny: summary.takes === "any",
  }));
  const finish = finisher(grouping, columns, limit, rowCost);

  return (groupsMax, meter) => {
    const partial = new PartialAggregate(measures, groupsMax);
    const [single, paired] = [new OneRow(), new OneRow(new OneRow())];
    let pendingCount = 0;
    const flush = () => {
      partial.finishAdding(pendingCount);
      partial.shrinkTo(limits.groupBytesMax);
      pendingCount = 0;
    };
    return {
      add(frame) {
        const summaries = partial.summariesFor(keys.map((key) => scalar(key(frame))));
        const source = sourceSlot === undefined ? null : scalar(frame.at(sourceSlot));
        for (let position = 0; position < feeds.length; position++) {
          const { argument, second, filter, takesAny } = feeds[position]!;
          if (filter && filter(frame) !== true) continue;
          const value = scalar(argument(frame));
          if (takesAny ? value === null : typeof value !== "number") continue;
          const input = second ? paired : single;
          input.setTuple(frame.start, source);
          input.second?.withValue(scalar(second!(frame)));
          summaries[position]!.add(input.withValue(value), 0);
        }
        if (++pendingCount === sizes.batchReadings) flush();
      },
      finish(start) {
        flush();
        return finish(partial, meter, start);
      },
    };
  };
}

/** Presents a tuple to summaries as a batch of one reading. */
class OneRow implements Input {
  readonly numbers = new Float64Array(1);
  readonly times = new Float64Array(1);
  readonly second: OneRow | undefined;
  #value: Value = null;
  #source: Value = null;

  constructor(second?: OneRow) {
    this.second = second;
  }

  setTuple(timeMs: number, source: Value): void {
    this.times[0] = timeMs;
    this.#source = source;
    this.second?.setTuple(timeMs, source);
  }

  withValue(value: Value): this {
    this.numbers[0] = typeof value === "number" ? value : Number.NaN;
    this.#value = value;
    return this;
  }

  value(): Value {
    return this.#value;
  }

  source(): string {
    return String(this.#source ?? "");
  }
}
