import { type Cost, longestText, type StepMeter } from "../../cost.ts";
import type { Select } from "../../plan/derived/select.ts";
import type { Json } from "../../plan/plan.ts";
import { frameBuilder, rowOf } from "../finish.ts";
import { sorter } from "../sort.ts";
import type { Collector } from "./tuple-frame.ts";

/** Frames past a LIMIT are dropped once there are this many more than twice as many, which spreads the cost of a sort. */
const spareFrames = 256;

const sizeOf = (frame: readonly Json[]) => 64 + 16 * frame.length + longestText(frame);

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
    let frames: Json[][] = [];
    let characters = 0;
    return {
      add(frame) {
        const values = keys.map((_, slot) => frame.at(slot));
        frames.push(frameOf(values, [], meter));
        characters += sizeOf(frames.at(-1)!);
        if (limit === undefined || frames.length < 2 * limit + spareFrames) return;
        frames = sort(frames);
        characters = frames.reduce((sum, kept) => sum + sizeOf(kept), 0);
      },
      get characters() {
        return characters;
      },
      finish: () => ({ rows: sort(frames).map((frame) => rowOf(frame, columns)) }),
    };
  };
}
