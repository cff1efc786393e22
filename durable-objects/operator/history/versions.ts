import { hullOf, overlap, type TimeSpan } from "../../../core/archive/spans.ts";
import type { PublishedResult } from "../../../core/protocol/data/result.ts";
import type { OutputStatus } from "../../../core/protocol/messages/operators.ts";
import { isWindowOf, overlapsSpan, type Windowing } from "../../../core/windows/bounds.ts";

/*
 * Which version of a query a history lists for each time. A window is listed under the newest version that has it. An
 * edit may also change the windows themselves. An old window is then left out once a newer version has answered for all
 * of its time, so that no time is left without a result, and only a window at the seam can overlap another.
 */

/** Past it, the oldest is forgotten, and hides only the windows that it has itself. */
const coversMax = 16;

/** The time that one version has answered for. */
export interface VersionCover extends TimeSpan {
  version: number;
  window: Windowing;
  /** The hull of its results. Outside it, the readings that older results were made from may be gone. */
  results: TimeSpan;
  missed: OutputStatus["missed"];
}

/** Updates the cover of the status's version, which has just stored `added`. */
export function withCover(covers: VersionCover[], status: OutputStatus, added: PublishedResult[]): VersionCover[] {
  const { version, window, missed, through, backfill } = status;
  const known = covers.find((cover) => cover.version === version);
  const own = added.filter((result) => result.version === version);
  const results = hullOf([known?.results, ...own.map(({ start, end }) => ({ from: start, to: end }))]);
  if (version <= 1 || !results) return covers;
  const from = Math.min(results.from, backfill?.done ? backfill.from : results.from);
  const cover = { version, window, missed, results, from, to: Math.max(results.to, through) };
  return [...covers.filter((other) => other !== known), cover].slice(-coversMax);
}

/** Of the results of one start, those that no newer version replaces. Some may be `emptied`. */
export function newestOf(group: PublishedResult[], covers: readonly VersionCover[]): PublishedResult[] {
  return group.filter(
    (result) =>
      !group.some(({ version, end }) => version > result.version && end === result.end) &&
      !covers.some((cover) => replaces(cover, result)),
  );
}

function replaces(cover: VersionCover, result: PublishedResult): boolean {
  const { start, end, version } = result;
  if (version >= cover.version || isWindowOf(cover.window, result)) return false;
  if (cover.missed === null || overlapsSpan(start, end, cover.missed)) return false;
  return start >= cover.from && end <= cover.to && overlap({ from: start, to: end }, cover.results);
}
