import type { Cost, StepMeter } from "../../cost.ts";
import type { Select } from "../../plan/derived/select.ts";
import type { Json } from "../../plan/plan.ts";
import { frameBuilder, rowOf } from "../finish.ts";
import { sorter } from "../sort.ts";
import type { Collector } from "./tuple-frame.ts";

/** Builds the collectors of a SELECT that makes a row of each tuple. Ties go by the outputs at `tiePositions`. */
export function rowCollector(
  { grouping }: Select,
  columns: readonly string[],
  limit: number | undefined,
  tiePositions: readonly number[],
  rowCost: Cost,
): (groupsMax: number, meter: StepMeter) => Collector {
  const { keys, orderBy } = grouping;
  const frameOf = frameBuilder(grouping, rowCost);
  const tieSlots = tiePositions.map((position) => keys.length + position);
  const sort = sorter(orderBy, limit, tieSlots);

  return (_, meter) => {
    const frames: Json[][] = [];
    return {
      add(frame) {
        const values = keys.map((_, slot) => frame.at(slot));
        frames.push(frameOf(values, [], meter));
      },
      finish: () => ({ rows: sort(frames).map((frame) => rowOf(frame, columns)) }),
    };
  };
}
