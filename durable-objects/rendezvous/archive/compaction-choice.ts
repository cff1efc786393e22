import { append } from "../../../core/lists.ts";
import { never } from "../../../core/protocol/time.ts";
import type { Tunables } from "../../../core/protocol/tunables.ts";
import { type IndexedFile, widthOf } from "./indexed-file.ts";

/*
 * Which files to rewrite next. There are three kinds of job, in this order:
 *
 *   1. Log segments become Parquet.
 *   2. Small files of about one size are merged. A reading is rewritten once for each fourfold growth of its file.
 *   3. Two large files that share much of a long time are cut again by time.
 *
 * The work ends, since the first leaves fewer log segments, the second fewer files, and the third no more files and a
 * smaller sum of their spans. A fast stream's files are large and short from the start, so they are written once.
 */

export type Sizes = Pick<Tunables, "fileReadings" | "compactAfterMs" | "segmentMs">;
type File = Pick<IndexedFile, "segment" | "rawBytes" | "indexedAt">;

/** The `rawBytes` of a full file. A scanner holds two in memory. */
const fileRawBytes = 16 * 1024 * 1024;
/** This many files of one tier make one of the next. */
const tierRatio = 4;
/** Two files are cut again if they share this much of the longer one's span. */
const sharedMin = 1 / 4;
export const filesPerJobMax = 64;

/** 1 for a full file. */
export function fullness({ segment, rawBytes }: Omit<File, "indexedAt">, { fileReadings }: Sizes): number {
  return Math.max(segment.readings / fileReadings, rawBytes / fileRawBytes);
}

/** How to cut the readings of a job, so that no new file is more than full. Parquet files never become more. */
export function readingsPerFile(files: readonly File[], sizes: Sizes): number {
  const needed = Math.ceil(files.reduce((sum, file) => sum + fullness(file, sizes), 0));
  const count = files.every(({ segment }) => segment.form === "parquet") ? Math.min(needed, files.length) : needed;
  return Math.ceil(files.reduce((sum, { segment }) => sum + segment.readings, 0) / count);
}

/** 0 for a large file, and one more for each time that it is four times smaller. */
function tierOf(file: File, sizes: Sizes): number {
  return Math.max(0, Math.ceil(-Math.log2(fullness(file, sizes)) / Math.log2(tierRatio)) - 1);
}

/** Which kind of job may take a file. Null if none will. */
export function kindOf(file: File, sizes: Sizes): "log" | "small" | "wide" | null {
  if (file.segment.form === "log") return "log";
  if (tierOf(file, sizes) > 0) return "small";
  return widthOf(file.segment) > sizes.segmentMs ? "wide" : null;
}

/** The files to rewrite together now. If there are none, `dueAt` says when there will be. */
export function chooseCompaction<Given extends File>(
  files: readonly Given[],
  now: number,
  sizes: Sizes,
): { files: Given[]; dueAt: number } {
  const ofKind = (kind: string) => files.filter((file) => kindOf(file, sizes) === kind);
  const logs = oldestLogs(ofKind("log"), sizes);
  if (logs.dueAt <= now) return logs;
  const chosen = smallNeighbours(ofKind("small"), sizes) ?? mostOverlapping(ofKind("wide"), sizes);
  return chosen ? { files: chosen, dueAt: 0 } : { files: [], dueAt: logs.dueAt };
}

function oldestLogs<Given extends File>(logs: Given[], sizes: Sizes): { files: Given[]; dueAt: number } {
  const files: Given[] = [];
  let total = 0;
  for (const file of logs.sort((left, right) => left.indexedAt - right.indexedAt)) {
    total += fullness(file, sizes);
    if (total <= 2 || files.length === 0) files.push(file);
    if (total >= 1 || files.length === filesPerJobMax) return { files, dueAt: 0 };
  }
  return { files, dueAt: (files[0]?.indexedAt ?? never) + sizes.compactAfterMs };
}

/** The earliest files of the smallest tier that has enough, up to one full file. */
function smallNeighbours<Given extends File>(small: Given[], sizes: Sizes): Given[] | undefined {
  const tiers = new Map<number, Given[]>();
  for (const file of small) append(tiers, tierOf(file, sizes), file);
  const ready = [...tiers.keys()].filter((tier) => tiers.get(tier)!.length >= tierRatio);
  let total = 0;
  return tiers
    .get(Math.max(...ready))
    ?.sort((left, right) => left.segment.span.from - right.segment.span.from)
    .filter((file, index) => {
      total += fullness(file, sizes);
      return total <= 1 && index < filesPerJobMax;
    });
}

/** The pair that shares the longest time. Taking those first halves the spans with each pass over the files. */
function mostOverlapping<Given extends File>(wide: Given[], sizes: Sizes): Given[] | undefined {
  let best: Given[] | undefined;
  let bestMs = sizes.segmentMs;
  for (const [index, left] of wide.entries()) {
    for (const right of wide.slice(index + 1)) {
      const [one, other] = [left.segment, right.segment];
      const sharedMs = Math.min(one.span.to, other.span.to) - Math.max(one.span.from, other.span.from);
      if (sharedMs <= bestMs || sharedMs < sharedMin * Math.max(widthOf(one), widthOf(other))) continue;
      // Files come out a little uneven, so two full ones may be a little more than two.
      if (fullness(left, sizes) + fullness(right, sizes) > 2.25) continue;
      [best, bestMs] = [[left, right], sharedMs];
    }
  }
  return best;
}
