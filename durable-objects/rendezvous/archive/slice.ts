import { tooExpensive } from "../../../cluster/errors.ts";
import { overlap, type TimeSpan } from "../../../core/archive/spans.ts";
import { firstIndex } from "../../../core/lists.ts";
import type { PlanRequest, Segment } from "../../../core/protocol/data/archive.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { wholePanes } from "../../../core/windows/bounds.ts";
import { type FileIndex, levelWidthMs } from "./file-index.ts";
import { mayHoldSources } from "./indexed-file.ts";

/** A slice ends after this many files, however small they are and whether or not they are wanted. */
const filesPerSlice = 4096;

/**
 * The first slice of a span, with its segments. It is the shortest in which enough files *end*. So each slice finishes
 * its share of the files, and wide files that overlap are not read again and again for slivers of time.
 */
export function firstSlice(
  index: FileIndex,
  request: Omit<PlanRequest, "cut">,
): { span: TimeSpan; segments: Segment[] } {
  const reverse = request.order === "desc";
  const slice = { ...request.span };
  const paning = { paneMs: request.alignMs, ...(request.calendar && { calendar: request.calendar }) };
  const ends = new NearestEnds();
  let segments: Segment[] = [];
  for (const level of index.levels) {
    for (const { segment } of index.atLevel(level, { ...slice }, { reverse })) {
      const { from } = segment.span;
      if (reverse ? from + levelWidthMs(level) <= slice.from : from >= slice.to) break;
      const wanted = mayHoldSources(segment, request.sources);
      if (wanted) segments.push(segment);
      if (segments.length > limits.filesPerSliceMax)
        throw tooExpensive("Too many files hold readings of one window. Ask for shorter windows, or a shorter time.");
      const share = Math.max(wanted ? segment.readings / request.readings : 0, 1 / filesPerSlice);
      const whole = wholePanes(paning, segment.span);
      if (reverse) slice.from = Math.max(slice.from, -ends.add(-whole.from, share));
      else slice.to = Math.min(slice.to, ends.add(whole.to, share));
    }
    segments = segments.filter(({ span }) => overlap(span, slice));
  }
  return { span: slice, segments: segments.sort((left, right) => left.span.from - right.span.from) };
}

/** Keeps the nearest ends of files whose shares add up to a whole slice. */
class NearestEnds {
  readonly #ends: { end: number; share: number }[] = [];
  #total = 0;

  /** Returns the end at which the slice is full, or infinity if it is not. */
  add(end: number, given: number): number {
    const [ends, share] = [this.#ends, Math.min(1, given)];
    ends.splice(
      firstIndex(ends, (other) => other.end > end),
      0,
      { end, share },
    );
    this.#total += share;
    while (this.#total - ends.at(-1)!.share >= 1) this.#total -= ends.pop()!.share;
    return this.#total >= 1 ? ends.at(-1)!.end : Number.POSITIVE_INFINITY;
  }
}
