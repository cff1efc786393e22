import { type Spans, type TimeSpan, within } from "../../../core/archive/spans.ts";
import { never } from "../../../core/protocol/time.ts";
import { firstEndingAfter, firstStartFrom, startBefore, type Windowing } from "../../../core/windows/bounds.ts";
import type { Coverage } from "./coverage.ts";
import { timesOf } from "./rebuild-queue.ts";

export type RebuildWork =
  /** These panes must be restored first. */
  | { kind: "scan"; open: boolean; span: TimeSpan }
  /** The windows with these starts have all their panes, or lack some that the archive cannot restore. */
  | { kind: "ready" | "lost"; open: boolean; starts: TimeSpan };

interface Windows {
  window: Windowing;
  firstOpen: number;
  coverage: Coverage;
  /** Whether a closed window is waiting for something else, so that it would only have to be made again. */
  isHeld(start: number): boolean;
}

/** What the newest of the waiting windows need. Undefined if none is waiting, or all are held. */
export function nextWork(waiting: Spans, { window, firstOpen, coverage, isHeld }: Windows): RebuildWork | undefined {
  const parts = [
    ...within(waiting, { from: -never, to: firstOpen }),
    ...within(waiting, { from: firstOpen, to: never }),
  ];
  const starts = parts.findLast(({ from, to }) => from >= firstOpen || !isHeld(startBefore(window, to)));
  if (!starts) return undefined;
  const [open, last] = [starts.from >= firstOpen, startBefore(window, starts.to)];
  const startingAt = (start: number) => ({ from: Math.max(starts.from, start), to: starts.to });

  const missing = coverage.missingIn(timesOf(window, starts)).at(-1);
  if (!missing || missing.to <= last) {
    const first = missing ? firstStartFrom(window, missing.to) : starts.from;
    return { kind: "ready", open, starts: startingAt(first) };
  }
  // An open window has had no result yet, so it takes whatever the archive has.
  const lost = open ? undefined : coverage.lostIn(timesOf(window, starts)).at(-1);
  if (lost && lost.to > last) return { kind: "lost", open, starts: startingAt(firstEndingAfter(window, lost.from)) };
  return { kind: "scan", open, span: { from: Math.max(missing.from, lost?.to ?? -never), to: missing.to } };
}
