import type { Row } from "../sql/plan/plan.ts";
import type { Windowing } from "../windows/bounds.ts";
import { endAfter, endBefore } from "./window-ends.ts";

/* A group's verdicts over time. Windows are named by their ends, and no function here changes its arguments. */

/**
 * What one window says of a group. `between` is neither `when` nor `clear`: it ends the wait for `for`, and resolves
 * nothing. `unknown` changes nothing, and neither does a window that is in no run.
 */
export type Verdict = "true" | "false" | "between" | "unknown";

/** The ends of the first and the last of some consecutive windows. */
export interface Ends {
  from: number;
  to: number;
}

/** Windows with the same verdict. A group's runs are sorted, and do not overlap. */
export interface Run extends Ends {
  verdict: Verdict;
  /** More readings could overturn the verdict, so it does not count yet. */
  provisional?: true;
  /** People have been told of these windows. */
  told?: true;
  /** The row of the last window, while a message may still need it. */
  row?: Row | undefined;
}

/** True windows with no `false` or `between` among them: what must last for `for`. */
export interface Streak {
  /** The end of the first. */
  since: number;
  /** The last run that is true. */
  last: Run;
  /** The end of the last window before the streak was broken. Undefined if it goes on. */
  through?: number;
  /** All the runs from one `false` to the next. People are told of an episode once, however many streaks it has. */
  episode: Run[];
}

export function runAt(runs: readonly Run[], end: number): Run | undefined {
  return runs.find(({ from, to }) => from <= end && end <= to);
}

/** The parts of the runs that lie outside some windows. */
export function outside(runs: readonly Run[], { from, to }: Ends, window: Windowing): Run[] {
  if (runs.length === 0 || runs.at(-1)!.to < from) return [...runs];
  return runs.flatMap((run) => {
    if (run.to < from || run.from > to) return run;
    const { row: _, ...rowless } = run;
    const parts = [
      { ...rowless, to: endBefore(window, from) },
      { ...run, from: endAfter(window, to) },
    ];
    return parts.filter((part) => part.from <= part.to);
  });
}

/** Writes a run over whatever was known of its windows. */
export function withRun(runs: readonly Run[], run: Run, window: Windowing): Run[] {
  const sorted = [...outside(runs, run, window), run].sort((left, right) => left.from - right.from);
  return joined(sorted, window);
}

/** Joins the runs that are alike and have no window between them. */
export function joined(runs: readonly Run[], window: Windowing): Run[] {
  const result: Run[] = [];
  for (const run of runs) {
    const last = result.at(-1);
    if (last && isAlike(last, run) && run.from <= endAfter(window, last.to))
      result[result.length - 1] = { ...run, from: last.from };
    else result.push(run);
  }
  return result;
}

/** The windows among `ends` that are in no run. */
export function gapsIn(runs: readonly Run[], ends: Ends, window: Windowing): Ends[] {
  return runs.reduce<Run[]>((gaps, run) => outside(gaps, run, window), [{ ...ends, verdict: "unknown" }]);
}

/** Oldest first, leaving out what is provisional. With `gapsBreak`, a window that is in no run breaks a streak. */
export function streaksOf(runs: readonly Run[], window: Windowing, gapsBreak: boolean): Streak[] {
  const streaks: Streak[] = [];
  let episode: Run[] = [];
  let open: Streak | undefined;
  for (const [index, run] of runs.entries()) {
    const afterGap = gapsBreak && index > 0 && run.from > endAfter(window, runs[index - 1]!.to);
    const breaks = !run.provisional && (run.verdict === "false" || run.verdict === "between");
    if (open && (afterGap || breaks)) {
      open.through = afterGap ? runs[index - 1]!.to : endBefore(window, run.from);
      open = undefined;
    }
    if (run.provisional) continue;
    if (run.verdict === "false") episode = [];
    else episode.push(run);
    if (run.verdict !== "true") continue;
    open ??= { since: run.from, last: run, episode };
    open.last = run;
    if (streaks.at(-1) !== open) streaks.push(open);
  }
  return streaks;
}

/**
 * At most `count` runs. It first joins like runs over the gaps that are short for their age, since a backlog is least
 * likely to fall in those. Failing that it drops the oldest, and `forgotten` is the last window that it dropped.
 */
export function shortened(runs: readonly Run[], count: number): { runs: Run[]; forgotten?: number } {
  const kept = [...runs];
  while (kept.length > count) {
    const newest = kept.at(-1)!.to;
    const costs = kept.slice(1).map((run, index) => {
      const before = kept[index]!;
      return isAlike(before, run) ? (run.from - before.to) / (newest - before.to) : Number.POSITIVE_INFINITY;
    });
    const index = costs.indexOf(Math.min(...costs));
    if (!Number.isFinite(costs[index])) return { runs: kept.slice(-count), forgotten: kept.at(-count - 1)!.to };
    kept.splice(index, 2, { ...kept[index + 1]!, from: kept[index]!.from });
  }
  return { runs: kept };
}

function isAlike(left: Run, right: Run): boolean {
  return left.verdict === right.verdict && left.provisional === right.provisional && left.told === right.told;
}
