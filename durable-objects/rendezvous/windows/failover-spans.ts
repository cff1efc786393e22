import type { Tally } from "../../../core/protocol/data/parcel.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { Directory } from "../../../core/protocol/metadata/directory.ts";
import { tuningOf } from "../../../core/protocol/metadata/settings.ts";

const spansMax = 32;
/** Allows for clock skew, and for a router's retry of a reading that was stamped on arrival. */
const marginMs = 60_000;
/** A reading may be stamped this far ahead, or be resent under its idempotency key this much later. */
const reachMs = Math.max(limits.futureMsMax, limits.idempotencyMs);

/** The times of readings that may count twice, because a leaf and its successor may both have accepted them. */
export interface FailoverSpans {
  /** The failovers up to this directory version are in `spans`. */
  version: number;
  /** Sorted and disjoint, with both ends included. */
  spans: [from: number, to: number][];
}

export const noFailoverSpans: FailoverSpans = { version: 0, spans: [] };

export function overlapsFailover({ spans }: FailoverSpans, start: number, end: number): boolean {
  return spans.some(([from, to]) => start <= to && end > from);
}

/** Adds the spans of the directory's new failovers, or returns `known` if there are none. `tally` is the stream's. */
export function withFailovers(
  known: FailoverSpans,
  directory: Directory,
  tally: Tally,
  identityMs: number,
): FailoverSpans {
  const { clock, latenessMs } = tuningOf(directory.settings);
  let all = known;
  for (const { version, time } of directory.tree.failovers) {
    if (version <= known.version) continue;
    // A successor settles older readings against the archive. Its settings may have had a longer `lateness`.
    const sureMs =
      clock === "wall" && directory.configVersion <= version ? Math.min(latenessMs, identityMs) : identityMs;
    // On a manual clock too, since a reading with no time is stamped anew when it is sent again.
    all = withSpan({ version, spans: all.spans }, time - sureMs - marginMs, time + reachMs);
    // A manual clock takes readings from any time in the future.
    if (clock === "manual" || directory.configVersion > version) all = withSpan(all, time, tally.newest);
  }
  return all;
}

/** Adds a span. If that makes more than `spansMax`, the oldest two are merged. */
export function withSpan(known: FailoverSpans, from: number, to: number): FailoverSpans {
  if (from > to || known.spans.some((span) => span[0] <= from && to <= span[1])) return known;
  const spans: FailoverSpans["spans"] = [];
  for (const span of [...known.spans, [from, to] as [number, number]].sort((left, right) => left[0] - right[0])) {
    const last = spans.at(-1);
    if (last && span[0] <= last[1]) last[1] = Math.max(last[1], span[1]);
    else spans.push([...span]);
  }
  if (spans.length > spansMax) spans.splice(0, 2, [spans[0]![0], spans[1]![1]]);
  return { ...known, spans };
}
